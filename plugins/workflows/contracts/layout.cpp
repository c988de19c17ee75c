#include "layout.hpp"

#include <crashlab/system.hpp>
#include <map>

namespace crashlab::contracts {
namespace {

class Layout {
  public:
    explicit Layout(const json::object& contract) {
        for (const char* directory : {root_directory, home_directory, "/tmp", "/dev/shm"}) {
            add(directory, {"directory"});
        }
        for (const auto& item : array_at(contract, "fixture")) {
            const auto& fixture = item.as_object();
            add(text_at(fixture, "path"),
                {flag_at(fixture, "dir") ? "directory" : "file", text_at(fixture, "symlink_to")});
        }
        for (const auto& server : array_at(contract, "unix_server")) {
            add(text_at(server.as_object(), "path"), {"file"});
        }
    }

    [[nodiscard]] json::object describe(const std::string& path) const {
        const auto real = resolve(path, true);
        const auto last = entries_.find(resolve(path, false));
        return {{"kind", kind_of(real)},
                {"real", real.native()},
                {"link", last != entries_.end() && !last->second.target.empty()}};
    }

  private:
    struct Entry {
        const char* kind;
        std::string target;
    };

    void add(const std::string& path, const Entry& entry) {
        auto place = resolve(path, false);
        entries_.try_emplace(place, entry);
        while (place.has_relative_path()) {
            entries_.try_emplace(place = place.parent_path(), Entry{"directory"});
        }
    }

    [[nodiscard]] fs::path resolve(const std::string& path, bool follow_last) const {
        constexpr int max_links = 40;
        int links_left = max_links;
        return walk(root_directory, path, follow_last, links_left);
    }

    fs::path walk(fs::path place, std::string_view path, bool follow_last, int& links_left) const {
        auto names = split(path, '/');
        std::erase_if(names, [](std::string_view name) { return name.empty() || name == "."; });
        place = path.starts_with('/') ? "/" : place;
        for (const auto& name : names) {
            place = name == ".." ? place.parent_path() : place / name;
            const auto entry = entries_.find(place);
            if (entry != entries_.end() && !entry->second.target.empty() && (follow_last || &name != &names.back()) &&
                links_left-- > 0) {
                place = walk(place.parent_path(), entry->second.target, true, links_left);
            }
        }
        return place;
    }

    [[nodiscard]] const char* kind_of(const fs::path& real) const {
        if (const auto entry = entries_.find(real); entry != entries_.end()) {
            return entry->second.target.empty() ? entry->second.kind : "absent";
        }
        // The box takes these from the host, or has its own that look alike.
        const bool shown = std::ranges::any_of(std::array{"/usr", "/bin", "/sbin", "/lib", "/etc", "/proc", "/dev"},
                                               [&](const char* top) { return is_within(real, top); });
        std::error_code unknown;
        return !shown || !fs::exists(real, unknown) ? "absent" : fs::is_directory(real, unknown) ? "directory" : "file";
    }

    std::map<fs::path, Entry> entries_;
};

} // namespace

json::object describe_paths(const json::object& contract) {
    const Layout layout(contract);
    json::object paths;
    for (const char* key :
         {"writable_roots", "write_denies", "read_denies", "read_allows", "allow_unix_socket_paths"}) {
        for (const auto& path : texts_at(object_at(contract, "policy"), key)) {
            paths[path] = layout.describe(path);
        }
    }
    return paths;
}

} // namespace crashlab::contracts
