#include "core/scenario/fault.hpp"

#include <crashlab/json_text.hpp>
#include <crashlab/patterns.hpp>
#include <crashlab/problem.hpp>
#include <crashlab/quantities.hpp>
#include <cstring>

#include "core/base/spelling.hpp"
#include "core/scenario/points.hpp"

namespace crashlab {
namespace {

constexpr std::array<std::string_view, 8> kind_names{"status",   "reset",   "hang",  "delay",
                                                     "truncate", "garbage", "errno", "kill"};
constexpr std::array<std::string_view, 5> effect_names{"skipped", "applied", "late", "last", "twice"};

template <typename Enum, typename Names>
Enum from_name(const Names& names, std::string_view name) {
    return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

std::string_view name_of(FaultKind kind) {
    return kind_names.at(static_cast<std::size_t>(kind));
}

int parse_errno(const std::string& name) {
    std::vector<std::string> names;
    for (int number = 1; number <= EHWPOISON; ++number) {
        if (const char* known = ::strerrorname_np(number)) {
            if (name == known) {
                return number;
            }
            names.emplace_back(known);
        }
    }
    throw invalid("there is no errno " + quote(name) + suggest(name, names), "/errno");
}

std::chrono::seconds parse_retry_after(const json::value& written) {
    // The header's own form, a bare number, means seconds.
    const auto text = written.is_string() ? std::string(text_of(written)) : sorted_json(written);
    const bool bare = !text.empty() && text.find_first_not_of(".0123456789") == std::string::npos;
    const auto wait = parse_duration(bare ? json::value(text + "s") : written);
    if (wait.count() % 1000 != 0) {
        throw invalid("must be whole seconds, as the Retry-After header is");
    }
    return std::chrono::duration_cast<std::chrono::seconds>(wait);
}

void check_keys_fit_kind(const json::object& written, FaultKind kind) {
    struct Key {
        std::string name;
        FaultKind kind;
        bool required;
    };
    for (const auto& key : {Key{"status", FaultKind::status, true}, Key{"retry_after", FaultKind::status, false},
                            Key{"retry_after_as", FaultKind::status, false}, Key{"for", FaultKind::delay, true},
                            Key{"errno", FaultKind::disk_error, true}}) {
        if (kind != key.kind && written.contains(key.name)) {
            throw invalid("belongs only with kind = " + quote(name_of(key.kind)), pointer_to(key.name));
        }
        if (kind == key.kind && key.required && !written.contains(key.name)) {
            throw invalid("kind = " + quote(name_of(kind)) + " needs the key " + quote(key.name), "/kind");
        }
    }
}

void check_kind_fits_point(const Fault& fault) {
    const bool disk = is_disk_point(fault.at);
    if (disk && fault.kind != FaultKind::disk_error && fault.kind != FaultKind::kill) {
        throw invalid(R"(at a disk point the kind is "errno" or "kill")", "/kind");
    }
    if (disk && fault.effect != Effect::skipped) {
        throw invalid(R"(at a disk point the only effect is "skipped")", "/effect");
    }
    if (!disk && fault.kind == FaultKind::disk_error) {
        throw invalid(R"("errno" is for disk points, such as "disk write state.json")", "/kind");
    }
}

void take_own_kind(Fault& fault, const json::object& own_kinds) {
    if (!own_kinds.contains(fault.kind_name)) {
        std::vector<std::string> names(kind_names.begin(), kind_names.end());
        for (const auto& own : own_kinds) {
            names.emplace_back(own.key());
        }
        throw invalid("there is no kind " + quote(fault.kind_name) + suggest(fault.kind_name, names), "/kind");
    }
    fault.own_points = texts_at(own_kinds, fault.kind_name);
    if (std::ranges::none_of(fault.own_points, [&](const auto& point) { return patterns_overlap(point, fault.at); })) {
        throw invalid(quote(fault.kind_name) + " applies only at " + join(fault.own_points, ", "), "/kind");
    }
    if (!fault.refuses && fault.effect != Effect::applied) {
        throw invalid("the fixture itself carries out " + quote(fault.kind_name) + R"(, so its effect is "applied")",
                      "/effect");
    }
}

} // namespace

std::string_view name_of(Effect effect) {
    return effect_names.at(static_cast<std::size_t>(effect));
}

Fault parse_fault(const json::object& written, std::size_t index, const json::object& own_kinds,
                  const std::set<std::string>& refusing_kinds) {
    const auto kind = from_name<FaultKind>(kind_names, text_at(written, "kind"));
    const bool refuses = kind == FaultKind::own && refusing_kinds.contains(text_at(written, "kind"));
    const bool needs_reply = kind == FaultKind::delay || kind == FaultKind::truncate || kind == FaultKind::garbage ||
                             (kind == FaultKind::own && !refuses);
    Fault fault{.index = index,
                .at = text_at(written, "at"),
                .kind = kind,
                .kind_name = text_at(written, "kind"),
                .effect =
                    from_name<Effect>(effect_names, text_at(written, "effect", needs_reply ? "applied" : "skipped")),
                .nth = integer_at(written, "nth", 1),
                .times = integer_at(written, "times", 1),
                .code = static_cast<int>(integer_at(written, "status")),
                .retry_after_as_date = text_at(written, "retry_after_as") == "date",
                .refuses = refuses};
    if (kind == FaultKind::own) {
        take_own_kind(fault, own_kinds);
    }
    check_kind_fits_point(fault);
    check_keys_fit_kind(written, kind);
    if (needs_reply && fault.effect != Effect::applied && fault.effect != Effect::twice) {
        throw invalid(quote(name_of(kind)) + R"( needs a real reply, so its effect is "applied" or "twice")",
                      "/effect");
    }
    if (kind == FaultKind::disk_error) {
        fault.code = parse_errno(text_at(written, "errno"));
    }
    if (const auto* wait = written.if_contains("retry_after")) {
        fault.retry_after = within("/retry_after", [&] { return parse_retry_after(*wait); });
    } else if (written.contains("retry_after_as")) {
        throw invalid("needs retry_after", "/retry_after_as");
    }
    if (const auto* delay = written.if_contains("for")) {
        fault.delay = within("/for", [&] { return parse_duration(*delay); });
    }
    return fault;
}

} // namespace crashlab
