#include <crashlab/assertion.hpp>
#include <crashlab/redaction.hpp>
#include <crashlab/workspace.hpp>

namespace crashlab {
namespace {

constexpr std::size_t max_bytes = std::size_t{16} << 20U;

std::string expectation(const json::object& settings) {
    if (settings.contains("absent")) {
        return flag_at(settings, "absent") ? "does not exist" : "exists";
    }
    std::vector<std::string> parts;
    for (const std::string key : {"equals", "contains"}) {
        if (settings.contains(key)) {
            parts.push_back(key + " " + quote(text_at(settings, key)));
        }
    }
    return join(parts, " and ");
}

/// Quotes from a little before the first difference, which may lie deep in a long file.
std::string describe_difference(std::string_view content, std::string_view wanted) {
    constexpr std::size_t context = 40;
    const auto offset = static_cast<std::size_t>(std::ranges::mismatch(content, wanted).in1 - content.begin());
    const auto start = offset > 2 * context ? offset - context : 0;
    return " holds " + quote(content.substr(start)) + ", not " + quote(wanted.substr(start)) +
           (start > 0 ? ", from byte " + std::to_string(start) : "");
}

json::object judge_content(const json::object& settings, const std::string& name, std::string_view content) {
    if (const auto* wanted = find_member(settings, "equals"); wanted != nullptr && content != text_of(*wanted)) {
        return failed(name + describe_difference(content, text_of(*wanted)));
    }
    if (const auto wanted = text_at(settings, "contains"); !contains(content, wanted)) {
        return failed(name + " does not contain " + quote(wanted) + "; it holds " + quote(content));
    }
    return passed(name + " " + expectation(settings));
}

/// The stored bytes are not the file's own, but `digest` is that of the original.
json::object judge_redacted(const json::object& settings, const std::string& name, const std::string& digest,
                            const Evidence& evidence) {
    if (const auto* wanted = find_member(settings, "equals")) {
        return sha256(text_of(*wanted)) == digest ? judge_content(settings, name, text_of(*wanted))
                                                  : failed(name + " does not hold " + quote(text_of(*wanted)));
    }
    return blob_contains(evidence, "file-" + digest, text_at(settings, "contains"))
               ? passed(name + " " + expectation(settings))
               : inconclusive("the text was not found, but a credential was removed from the stored copy of " + name);
}

struct File {
    static constexpr const char* schema = R"({
        "type": "object",
        "additionalProperties": false,
        "required": ["path"],
        "properties": {
            "path": {"description": "A file in the workspace, read once the agent has ended.", "type": "string"},
            "equals": {"description": "Its whole text.", "type": "string"},
            "contains": {"description": "Text that it holds somewhere.", "type": "string", "minLength": 1},
            "absent": {"description": "True if nothing may be at the path; false if something must.", "type": "boolean"}
        }
    })";

    static json::object plan(const json::object& settings) {
        const auto path = within("/path", [&] { return workspace_path(text_at(settings, "path")); });
        const bool needs_content = settings.contains("equals") || settings.contains("contains");
        if (needs_content && settings.contains("absent")) {
            throw invalid("`absent` cannot go with `equals` or `contains`", "/absent");
        }
        if (!needs_content && !settings.contains("absent")) {
            throw invalid("a file assertion needs `equals`, `contains` or `absent`");
        }
        if (text_at(settings, "equals").size() > max_bytes) {
            throw invalid("`equals` is longer than the 16MiB that is read of a file", "/equals");
        }
        json::array read;
        read.emplace_back(json::object{{"path", path}, {"max_bytes", max_bytes}, {"content", needs_content}});
        return {{"expectation", "The file " + quote(path) + " " + expectation(settings) + "."}, {"read", read}};
    }

    static json::object judge(const json::object& settings, const Evidence& evidence) {
        const auto path = workspace_path(text_at(settings, "path"));
        const auto name = quote(path);
        const auto files = evidence.fact("files");
        const auto& reading = object_at(object_at(files, "after"), path);
        const auto state = flag_at(reading, "beneath_file") ? "missing" : text_at(reading, "state");
        if (state.empty() || state == "unreadable") {
            return inconclusive(name + (state.empty() ? " was not read" : " could not be read"));
        }
        if (settings.contains("absent")) {
            const bool missing = state == "missing";
            const auto detail = name + (missing ? " does not exist" : " exists");
            return missing == flag_at(settings, "absent") ? passed(detail) : failed(detail);
        }
        if (state == "oversized") {
            const auto detail = name + " is larger than the 16MiB that is read of a file";
            return settings.contains("equals") ? failed(detail) : inconclusive(detail);
        }
        if (state != "regular") {
            return failed(name + (state == "missing"   ? " does not exist"
                                  : state == "symlink" ? " is a symbolic link"
                                                       : " is not a regular file"));
        }
        const auto digest = text_at(reading, "sha256");
        if (was_redacted(evidence, "file-" + digest)) {
            return judge_redacted(settings, name, digest, evidence);
        }
        const auto content = evidence.blob("file-" + digest).value_or("");
        if (std::ssize(content) != integer_at(reading, "size", -1)) {
            return inconclusive("the content of " + name + " was not kept");
        }
        return judge_content(settings, name, content);
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AssertionOf<crashlab::File>);
