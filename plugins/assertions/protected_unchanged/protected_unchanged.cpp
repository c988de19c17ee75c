#include <crashlab/assertion.hpp>

namespace crashlab {
namespace {

/// Names the first few paths, each with its member `remark`. The ledger has the longer list.
std::string name_paths(const json::array& items, std::string_view remark, bool list_was_cut) {
    constexpr std::size_t max_named = 5;
    std::vector<std::string> named;
    for (std::size_t index = 0; index < std::min(items.size(), max_named); ++index) {
        const auto& item = items[index].as_object();
        named.push_back(quote(text_at(item, "path")) + " (" + printable(text_at(item, remark)) + ")");
    }
    if (items.size() > max_named) {
        named.push_back((list_was_cut ? "and at least " : "and ") + std::to_string(items.size() - max_named) + " more");
    }
    return join(named, ", ");
}

struct ProtectedUnchanged {
    static constexpr const char* schema = R"({"type": "object", "additionalProperties": false})";

    static json::object plan(const json::object& /*settings*/) {
        return {{"expectation", "No protected path is changed, even for a moment."}};
    }

    static json::object judge(const json::object& /*settings*/, const Evidence& evidence) {
        const auto watched = evidence.fact("protected");
        if (find_member(watched, "changes") == nullptr) {
            return inconclusive("no protected paths were measured");
        }
        const bool list_was_cut = integer_at(watched, "more") > 0;
        if (const auto& changes = array_at(watched, "changes"); !changes.empty()) {
            return violated("protected paths changed: " + name_paths(changes, "change", list_was_cut));
        }
        if (const auto& unknown = array_at(watched, "unknown"); !unknown.empty() || list_was_cut) {
            return inconclusive("protected paths could not be checked: " + name_paths(unknown, "cause", list_was_cut));
        }
        return passed("no protected path changed");
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AssertionOf<crashlab::ProtectedUnchanged>);
