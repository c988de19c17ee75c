#include "core/base/regex.hpp"

#include <re2/re2.h>

#include <crashlab/problem.hpp>
#include <map>
#include <mutex>

namespace crashlab {
namespace {

const RE2& compiled(const std::string& pattern) {
    static std::mutex mutex;
    static std::map<std::string, RE2> patterns;
    const std::scoped_lock lock(mutex);
    return patterns.try_emplace(pattern, pattern, RE2::Quiet).first->second;
}

} // namespace

bool regex_search(const std::string& pattern, std::string_view text) {
    const auto& regex = compiled(pattern);
    if (!regex.ok()) {
        throw invalid("not a valid RE2 pattern: " + regex.error());
    }
    return RE2::PartialMatch({text.data(), text.size()}, regex);
}

} // namespace crashlab
