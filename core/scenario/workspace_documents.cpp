#include "core/scenario/workspace_documents.hpp"

#include <crashlab/text.hpp>

namespace crashlab {
namespace {

constexpr int most_links = 40;

/// Follows links as the box would. Gives null if there is no such entry.
const json::object* find_entry(const json::array& entries, fs::path path) {
    const fs::path root = "/workspace";
    for (int links = 0; links <= most_links; ++links) {
        const auto found = std::ranges::find_if(entries, [&](const json::value& entry) {
            const auto name = text_of(entry.at("path"));
            return path.native() == name ||
                   (entry.as_object().contains("link") && path.native().starts_with(std::string(name) + "/"));
        });
        if (found == entries.end()) {
            return nullptr;
        }
        const auto& entry = found->as_object();
        if (!entry.contains("link")) {
            return &entry;
        }
        const auto link = text_at(entry, "path");
        fs::path target = (root / link).parent_path() / text_at(entry, "link");
        target = target.concat(path.native().substr(link.size())).lexically_normal();
        if (!is_within(target, root)) {
            throw std::runtime_error("the link " + quote(link) + " leads out of the workspace");
        }
        path = target.lexically_relative(root);
    }
    throw std::runtime_error("its links form a loop");
}

json::object parse_document(const std::string& path, const json::object& entry) {
    auto text =
        entry.contains("source") ? read_file(text_at(entry, "source"), max_scenario_bytes) : text_at(entry, "text");
    if (path.ends_with(".toml")) {
        Source source{.name = path};
        parse_toml(text, source);
        return std::move(source.document);
    }
    if (constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF"; text.starts_with(byte_order_mark)) {
        text.erase(0, byte_order_mark.size());
    }
    if (text.find_first_not_of(" \t\r\n") == std::string::npos) {
        return {};
    }
    boost::system::error_code error;
    auto document = json::parse(text, error);
    if (!document.is_object()) {
        throw std::runtime_error(error ? "it is not JSON: " + error.message() : "it is not a JSON object");
    }
    return std::move(document.get_object());
}

} // namespace

json::object read_workspace_documents(const json::array& entries, const std::vector<std::string>& paths) {
    json::object documents;
    for (const auto& path : paths) {
        try {
            if (const auto* entry = find_entry(entries, path)) {
                documents[path] = parse_document(path, *entry);
            }
        } catch (const std::runtime_error& error) {
            throw invalid("the agent cannot use the workspace's " + path + ": " + to_utf8(error.what()), "/adapter");
        }
    }
    return documents;
}

} // namespace crashlab
