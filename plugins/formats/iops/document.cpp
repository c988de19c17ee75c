#include "document.hpp"

#include "strict_json.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <boost/algorithm/string/replace.hpp>
#include <crashlab/descriptor.hpp>
#include <embedded/definitions_schema.hpp>
#include <span>

namespace crashlab::iops {
namespace {

constexpr std::size_t max_issues = 32;

struct PlacedIssue {
    std::string code;
    std::string path;
    std::string message;
    /// 0 if the issue has no one place.
    std::size_t line = 0;
};

Problem refusal(const std::string& file, const std::vector<PlacedIssue>& issues) {
    json::array listed;
    for (const auto& issue : issues) {
        const auto place = printable(file) + (issue.line > 0 ? ":" + std::to_string(issue.line) : "");
        listed.push_back(
            json::object{{"code", issue.code}, {"path", issue.path}, {"message", place + ": " + issue.message}});
    }
    const auto& first = issues.front();
    Problem problem(CRASHLAB_INVALID, first.code,
                    text_at(listed.front().as_object(), "message") +
                        (first.path == "$" ? "" : " (at " + printable(first.path) + ")"));
    problem.details["issues"] = std::move(listed);
    return problem;
}

} // namespace

std::optional<std::string> read_regular_file(const std::filesystem::path& path) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    checked(file.get(), !file && errno == ELOOP ? "will not follow the symbolic link" : "cannot open", path.native());
    struct stat status {};
    checked(::fstat(file.get(), &status), "cannot inspect", path.native());
    if (!S_ISREG(status.st_mode)) {
        return std::nullopt;
    }
    return read_all(file.get(), path.native(), max_file_bytes);
}

Issues schema_violations(std::string_view schema, std::string_view text) {
    const auto whole = std::string(R"({"$defs":)").append(embedded::definitions_schema).append(",").append(schema, 1);
    Issues issues;
    for (const auto& found : check_schema(whole, text)) {
        const auto& violation = found.as_object();
        issues.push_back({"schema_violation", text_at(violation, "pointer"), text_at(violation, "message")});
    }
    return issues;
}

Document::Document(std::string name, std::string text) : name_(std::move(name)), text_(std::move(text)) {
    if (text_.size() > max_file_bytes) {
        throw refusal(name_, {{"input_limit", "$", "the file is larger than 1 MiB"}});
    }
    if (constexpr std::string_view byte_order_mark = "\xef\xbb\xbf"; text_.starts_with(byte_order_mark)) {
        text_.erase(0, byte_order_mark.size());
    }
    if (const auto flaw = find_json_flaw(text_)) {
        throw refusal(name_, {{flaw->code, "$", flaw->message, flaw->line}});
    }
    root_ = parse_json(text_);
    if (!root_.is_object()) {
        throw refusal(name_, {{"invalid_json", "$", "the document must be a JSON object"}});
    }
}

Document Document::load(const std::string& path) {
    try {
        if (auto text = read_regular_file(path)) {
            return {path, std::move(*text)};
        }
    } catch (const std::system_error& error) {
        throw Problem(CRASHLAB_INVALID, "local_io_error", error.what());
    }
    throw Problem(CRASHLAB_INVALID, "local_io_error", path + " is not a regular file");
}

Issues Document::schema_violations(std::string_view schema) const {
    return iops::schema_violations(schema, text_);
}

void Document::refuse_if_any(Issues issues) const {
    if (issues.empty()) {
        return;
    }
    issues.resize(std::min(issues.size(), max_issues));
    std::map<std::string, std::size_t> lines;
    for (const auto& issue : issues) {
        lines[issue.pointer] = 0;
    }
    find_lines(text_, lines);
    std::vector<PlacedIssue> placed;
    for (const auto& issue : issues) {
        placed.push_back({issue.code, path_of(issue.pointer), issue.message, lines[issue.pointer]});
    }
    throw refusal(name_, placed);
}

/// Spells `/assertions/0/method` as `$.assertions[0].method`.
std::string Document::path_of(std::string_view pointer) const {
    std::string path = "$";
    std::string parent;
    const auto steps = split(pointer, '/');
    for (const auto step : std::span(steps).subspan(1)) {
        boost::system::error_code absent;
        const auto* container = root_.find_pointer(parent, absent);
        const auto key = boost::replace_all_copy(boost::replace_all_copy(std::string(step), "~1", "/"), "~0", "~");
        path += container != nullptr && container->is_array() ? "[" + key + "]" : "." + key;
        parent.append("/").append(step);
    }
    return path;
}

} // namespace crashlab::iops
