#include "working_tree.hpp"

#include <crashlab/git.hpp>
#include <map>

namespace crashlab::run {
namespace {

constexpr std::size_t max_files = 200'000;

Problem refusal(const std::string& message) {
    return {CRASHLAB_INVALID, "invalid_working_tree", to_utf8(message)};
}

class Reader {
  public:
    Reader(WorkingTree& tree, const std::set<fs::path>& left_out) : tree_(tree), left_out_(left_out) {}

    void add_repository(const fs::path& directory) {
        add_listed(directory, {"ls-files", "-z", "--cached", "--deduplicate"}, true);
        add_listed(directory, {"ls-files", "-z", "--others", "--exclude-standard"}, false);
    }

    void add_plain_directory(const fs::path& directory) {
        for (const auto& child : fs::directory_iterator(directory)) {
            if (child.path().filename() != "crashlab-runs") {
                add(child.path(), false);
            }
        }
    }

  private:
    void add_listed(const fs::path& directory, std::initializer_list<const char*> arguments, bool tracked) {
        const auto [code, names] = ask_git(directory, arguments);
        if (code != 0) {
            throw refusal("`git ls-files` fails in " + directory.string());
        }
        for (auto name : split(names, '\0')) {
            name.remove_suffix(name.ends_with('/') ? 1 : 0);
            if (const auto path = directory / name; !name.empty() && is_real_directory(path.parent_path())) {
                add(path, tracked);
            }
        }
    }

    /// A branch can track a file beneath what is now a link, and so name any file on this machine.
    bool is_real_directory(const fs::path& directory) {
        const auto [known, added] = real_directories_.try_emplace(directory.native(), false);
        if (std::error_code missing; added) {
            known->second = fs::canonical(directory, missing) == directory;
        }
        return known->second;
    }

    void add(const fs::path& path, bool tracked) {
        const auto name = path.lexically_relative(tree_.root).string();
        const auto status = fs::symlink_status(path);
        if (left_out_.contains(path)) {
            return;
        }
        if (!tracked && path.filename().native().starts_with(".env")) {
            tree_.withheld.push_back(name);
        } else if (to_utf8(name) != name) {
            throw refusal("the name " + quote(name) + " is not UTF-8; rename it or ignore it");
        } else if (tree_.files.size() >= max_files) {
            throw refusal("the working tree has more than " + std::to_string(max_files) + " files; ignore some");
        } else if (fs::is_symlink(status)) {
            tree_.links.insert(path);
            tree_.files.push_back(json::object{{"path", name}, {"link", to_utf8(fs::read_symlink(path).native())}});
        } else if (fs::is_regular_file(status)) {
            const bool executable = (status.permissions() & fs::perms::owner_exec) != fs::perms::none;
            tree_.files.push_back(json::object{{"path", name}, {"source", path.string()}, {"executable", executable}});
        } else if (fs::is_directory(status)) {
            tree_.files.push_back(json::object{{"path", name}, {"directory", true}});
            add_directory(path);
        }
    }

    /// Git lists a directory only if it is a repository of its own, or has taken a tracked file's place.
    void add_directory(const fs::path& directory) {
        if (fs::exists(directory / ".git")) {
            add_repository(directory);
        } else if (const auto top = find_work_tree(directory); !top || !is_within(*top, tree_.root)) {
            add_plain_directory(directory);
        }
    }

    WorkingTree& tree_;
    const std::set<fs::path>& left_out_;
    std::map<std::string, bool> real_directories_;
};

} // namespace

void WorkingTree::require_own_way(const fs::path& destination) const {
    fs::path reached;
    for (const auto& step : fs::absolute(destination).parent_path()) {
        if (links.contains(reached /= step)) {
            throw refusal(destination.string() + " lies beyond " + reached.string() +
                          ", a link that is part of the working tree; name another place");
        }
        reached = fs::weakly_canonical(reached);
    }
}

WorkingTree read_working_tree(const std::set<fs::path>& left_out) {
    const auto here = fs::current_path();
    const auto top = find_work_tree(here);
    const bool in_repository = top && !holds_home(*top);
    WorkingTree tree{.root = in_repository ? *top : here};
    if (holds_home(tree.root)) {
        throw refusal(here.string() + " holds your home directory, and is no project; run this in one");
    }
    Reader reader(tree, left_out);
    in_repository ? reader.add_repository(tree.root) : reader.add_plain_directory(tree.root);
    if (here != tree.root) {
        tree.directory = here.lexically_relative(tree.root);
        tree.files.push_back(json::object{{"path", tree.directory}, {"directory", true}});
    }
    return tree;
}

} // namespace crashlab::run
