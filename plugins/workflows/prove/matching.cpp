#include "matching.hpp"

#include <re2/re2.h>

#include <map>
#include <mutex>
#include <stdexcept>

namespace crashlab::prove {
namespace {

const RE2& compiled(const std::string& pattern) {
    static std::mutex mutex;
    static std::map<std::string, RE2> known;
    const std::scoped_lock lock(mutex);
    const auto& regex = known.try_emplace(pattern, pattern, RE2::Latin1).first->second;
    if (!regex.ok()) {
        throw std::logic_error(regex.error());
    }
    return regex;
}

/// Empty if there is none.
Match match_from(const RE2& regex, std::string_view text, std::size_t start) {
    std::vector<re2::StringPiece> groups(regex.NumberOfCapturingGroups() + 1);
    Match match;
    if (regex.Match({text.data(), text.size()}, start, text.size(), RE2::UNANCHORED, groups.data(),
                    static_cast<int>(groups.size()))) {
        for (const auto& group : groups) {
            match.emplace_back(group.data(), group.size());
        }
    }
    return match;
}

} // namespace

bool matches(std::string_view text, const std::string& pattern) {
    return RE2::PartialMatch({text.data(), text.size()}, compiled(pattern));
}

std::vector<Match> all_matches(std::string_view text, const std::string& pattern) {
    const auto& regex = compiled(pattern);
    std::vector<Match> found;
    for (std::size_t start = 0; start < text.size();) {
        auto match = match_from(regex, text, start);
        if (match.empty()) {
            break;
        }
        start = match[0].data() - text.data() + std::max<std::size_t>(match[0].size(), 1);
        found.push_back(std::move(match));
    }
    return found;
}

std::string first_match(std::string_view text, const std::string& pattern) {
    const auto match = match_from(compiled(pattern), text, 0);
    for (std::size_t group = 1; group < match.size(); ++group) {
        if (!match[group].empty()) {
            return std::string(match[group]);
        }
    }
    return "";
}

std::string replace_all(std::string text, const std::string& pattern, const std::string& rewrite) {
    RE2::GlobalReplace(&text, compiled(pattern), rewrite);
    return text;
}

std::string literally(std::string_view text) {
    return RE2::QuoteMeta({text.data(), text.size()});
}

} // namespace crashlab::prove
