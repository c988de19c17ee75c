#include <algorithm>
#include <crashlab/text.hpp>

#include "core/cli/outline.hpp"
#include "core/scenario/selection.hpp"

namespace crashlab {
namespace {

class Candidates {
  public:
    explicit Candidates(std::string_view typed) : typed_(typed) {}

    void offer(const std::string& word, const std::string& description = "") {
        if (word.starts_with(typed_)) {
            lines_ += printable(word) + (description.empty() ? "" : "\t" + printable(description)) + "\n";
        }
    }

    void offer_each(const std::vector<std::string>& words, const std::string& prefix = "") {
        for (const auto& word : words) {
            offer(prefix + word);
        }
    }

    void offer_options(const Outline& outline) {
        for (const auto& option : outline.options) {
            if (!option.is_operand()) {
                offer(option.name, option.help);
            }
        }
    }

    [[nodiscard]] const std::string& lines() const { return lines_; }

  private:
    std::string_view typed_;
    std::string lines_;
};

const OptionOutline* option_with_value(const Outline& verb, std::string_view name) {
    const auto found = std::ranges::find(verb.options, name, &OptionOutline::name);
    return found == verb.options.end() || found->is_operand() || found->value.empty() ? nullptr : &*found;
}

void complete_argument(const Outline& verb, const std::string& previous, const std::string& typed,
                       Candidates& candidates) {
    if (const auto* before = option_with_value(verb, previous)) {
        candidates.offer_each(before->choices);
    } else if (const auto* joined = option_with_value(verb, typed.substr(0, typed.find('=')));
               joined != nullptr && typed != joined->name) {
        candidates.offer_each(joined->choices, joined->name + "=");
    } else if (typed.starts_with('-')) {
        candidates.offer_options(verb);
    } else if (typed.starts_with("built")) {
        // Any shorter, and the word may be on its way to a directory named build.
        candidates.offer_each(builtin_scenarios());
    }
}

} // namespace

std::string complete(const Outline& program, std::span<const std::string> words) {
    if (words.empty()) {
        return "";
    }
    Candidates candidates(words.back());
    const auto before = words.first(words.size() - 1);
    if (before.empty() && words.back().starts_with('-')) {
        candidates.offer_options(program);
    } else if (before.empty()) {
        for (const auto& verb : program.verbs) {
            candidates.offer(verb.name, verb.summary);
        }
    } else if (const auto verb = std::ranges::find(program.verbs, before.front(), &Outline::name);
               verb != program.verbs.end() && std::ranges::find(before, "--") == before.end()) {
        if (!verb->verbs.empty()) {
            return complete(*verb, words.subspan(1));
        }
        complete_argument(*verb, before.back(), words.back(), candidates);
    }
    return candidates.lines();
}

} // namespace crashlab
