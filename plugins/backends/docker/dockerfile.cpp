#include "dockerfile.hpp"

#include "images.hpp"
#include "labels.hpp"

#include <fnmatch.h>

#include <crashlab/archive.hpp>
#include <crashlab/host.hpp>
#include <crashlab/sha256.hpp>
#include <set>
#include <sstream>

namespace crashlab::docker {
namespace {

using Words = std::vector<std::string>;
using Kind = Archive::Entry::Kind;

constexpr std::size_t max_text_bytes = std::size_t{1} << 20U;
constexpr std::size_t kept_log_bytes = 1500;
constexpr const char* name_in_context = ".crashlab.Dockerfile";

std::string lower(std::string text) {
    std::ranges::transform(text, text.begin(), ascii_lower);
    return text;
}

/// The words of each line, with comments gone and continued lines joined.
std::vector<Words> lines_of(std::string_view text) {
    std::vector<Words> lines;
    bool continued = false;
    for (const auto line : split(text, '\n')) {
        std::istringstream stream{std::string(line)};
        Words words{std::istream_iterator<std::string>(stream), {}};
        if (words.empty() || words[0].starts_with('#')) {
            continue;
        }
        auto& whole = continued ? lines.back() : lines.emplace_back();
        continued = words.back().ends_with('\\');
        if (continued) {
            words.back().pop_back();
        }
        std::erase(words, "");
        whole.insert(whole.end(), words.begin(), words.end());
    }
    std::erase(lines, Words{});
    return lines;
}

/// What a Dockerfile takes from outside.
class Needs {
  public:
    explicit Needs(std::string_view text) {
        for (auto& words : lines_of(text)) {
            const auto verb = lower(words[0]);
            words.erase(words.begin());
            if (verb == "from" || verb == "copy" || verb == "add") {
                const bool copies_files = !take_flags(words) && verb != "from";
                if (copies_files) {
                    add_sources(words);
                } else if (verb == "from" && !words.empty()) {
                    add_image(words[0]);
                    stages_.insert(
                        {std::to_string(stage_count_++), words.size() > 1 ? lower(words.back()) : "scratch"});
                }
            }
        }
    }

    std::set<std::string> images;
    /// Patterns, relative to the Dockerfile.
    Words sources;
    bool downloads = false;

  private:
    /// True if one names another image or stage to copy from.
    bool take_flags(Words& words) {
        constexpr std::string_view from = "--from=";
        bool elsewhere = false;
        for (; !words.empty() && words[0].starts_with("--"); words.erase(words.begin())) {
            if (words[0].starts_with(from)) {
                add_image(words[0].substr(from.size()));
                elsewhere = true;
            }
        }
        return elsewhere;
    }

    void add_image(const std::string& name) {
        if (name.find('$') != std::string::npos) {
            throw failure("dockerfile_invalid", "write out the image " + quote(name) +
                                                    " in the Dockerfile, as it is part of the result's name");
        }
        if (!stages_.contains(lower(name))) {
            images.insert(name);
        }
    }

    void add_sources(Words words) {
        boost::system::error_code plain;
        if (const auto list = json::parse(join(words, " "), plain); list.is_array()) {
            words = texts_at({{"list", list}}, "list");
        }
        for (std::size_t index = 0; index + 1 < words.size(); ++index) {
            const auto& source = words[index];
            downloads = downloads || source.find("://") != std::string::npos || source.starts_with("git@");
            sources.push_back(source.find('$') != std::string::npos ? "." : source);
        }
    }

    std::set<std::string> stages_{"scratch"};
    int stage_count_ = 0;
};

/// True if the pattern matches the path or a directory that holds it.
bool covers(const std::string& pattern, const fs::path& path) {
    auto tidy = ("/" / fs::path(pattern) / "").lexically_normal().relative_path().parent_path().string();
    const int flags = FNM_LEADING_DIR | (tidy.find("**") == std::string::npos ? FNM_PATHNAME : 0);
    if (tidy.empty() || ::fnmatch(tidy.c_str(), path.c_str(), flags) == 0) {
        return true;
    }
    // `**` also stands for no directory at all.
    const auto anywhere = tidy.find("**/");
    return anywhere != std::string::npos && covers(tidy.erase(anywhere, 3), path);
}

bool is_ignored(const std::vector<Words>& rules, const fs::path& path) {
    bool ignored = false;
    for (const auto& words : rules) {
        const auto rule = join(words, " ");
        const bool exception = rule.starts_with('!');
        ignored = covers(rule.substr(exception ? 1 : 0), path) ? !exception : ignored;
    }
    return ignored;
}

/// Only what the Dockerfile copies goes to the engine, and never what a box would not show.
Archive::Entries list_context(const fs::path& directory, const Words& sources) {
    const auto rules_path = directory / ".dockerignore";
    const auto rules = lines_of(fs::exists(rules_path) ? read_file(rules_path, max_text_bytes) : "");
    Archive::Entries entries;
    const auto options = fs::directory_options::skip_permission_denied;
    for (fs::recursive_directory_iterator found(directory, options); !sources.empty() && found != end(found); ++found) {
        const auto path = found->path().lexically_relative(directory);
        const auto status = found->symlink_status();
        if (path.filename() == ".git" || path.filename().native().starts_with(".env")) {
            found.disable_recursion_pending();
        } else if (is_ignored(rules, path) ||
                   std::ranges::none_of(sources, [&](const auto& source) { return covers(source, path); })) {
            continue;
        } else if (fs::is_directory(status)) {
            entries["/" / path] = {};
        } else if (fs::is_symlink(status)) {
            entries["/" / path] = {Kind::link, fs::read_symlink(found->path())};
        } else if (fs::is_regular_file(status)) {
            entries["/" / path] = {Kind::host_file, found->path(), static_cast<std::int64_t>(found->file_size()), 0,
                                   (status.permissions() & fs::perms::owner_exec) != fs::perms::none};
        }
    }
    return entries;
}

void run_build(const Engine& engine, const Archive& context, const std::string& name, bool may_download) {
    log(CRASHLAB_LOG_INFO, "Building " + name);
    const json::object marks{{labels::prepared, name}};
    std::string last_output;
    try {
        engine.follow({.method = "POST",
                       .target = "/build?forcerm=1&dockerfile=" + std::string(name_in_context) +
                                 "&t=" + url_encoded(name) + "&labels=" + url_encoded(json::serialize(marks)) +
                                 (may_download ? "" : "&networkmode=none"),
                       .headers = {{"Content-Type", "application/x-tar"}},
                       .write_body = [&](const ByteSink& sink) { context.write(sink); }},
                      [&](const json::object& message) {
                          last_output += text_at(message, "stream");
                          last_output.erase(0, last_output.size() - std::min(last_output.size(), kept_log_bytes));
                      });
    } catch (const Problem& problem) {
        for (const auto line : split(last_output, '\n')) {
            log(CRASHLAB_LOG_INFO, printable(line));
        }
        throw failure("image_build_failed",
                      problem.what() + std::string(may_download ? "" : " (a build has a network only with --pull)"));
    }
}

} // namespace

std::string build_image(const Engine& engine, const fs::path& dockerfile, bool may_download) {
    std::string text;
    try {
        text = read_file(dockerfile, max_text_bytes);
    } catch (const std::exception& error) {
        throw failure("dockerfile_invalid", error.what());
    }
    const Needs needs(text);
    auto entries = list_context(fs::absolute(dockerfile).parent_path(), needs.sources);
    entries[std::string("/") + name_in_context] = {Kind::text, text};
    const Archive context(std::move(entries));
    Sha256 hash;
    hash.add(context.sha256());
    for (const auto& image : needs.images) {
        if (may_download && !inspect_image(engine, image)) {
            pull_image(engine, image);
        }
        const auto found = inspect_image(engine, image);
        if (!found) {
            throw unsupported("pinned_base_image_missing_use_prepare_pull",
                              "the engine does not have " + image + "; add --pull to download it");
        }
        hash.add(text_at(*found, "Id"));
    }
    auto name = "localhost/crashlab-prepared:" + hash.hex().substr(0, 32);
    if (inspect_image(engine, name)) {
        return name;
    }
    if (needs.downloads && !may_download) {
        throw unsupported("pinned_base_image_missing_use_prepare_pull",
                          "the Dockerfile adds a URL; add --pull to download it");
    }
    run_build(engine, context, name, may_download);
    return name;
}

} // namespace crashlab::docker
