#include <algorithm>
#include <crashlab/text.hpp>

#include "core/cli/outline.hpp"

namespace crashlab {
namespace {

/// Keeps text from being read as roff, and keeps the hyphens and quotes that a reader would copy.
std::string escaped(std::string_view text) {
    std::string roff = "\\&";
    for (const char letter : text) {
        switch (letter) {
        case '\\':
            roff += "\\e";
            break;
        case '-':
            roff += "\\-";
            break;
        case '\'':
            roff += "\\(aq";
            break;
        case '\n':
            roff += "\n\\&";
            break;
        default:
            roff += letter;
        }
    }
    return roff;
}

std::string bold(std::string_view text) {
    return "\\fB" + escaped(text) + "\\fR";
}

std::string entry(const OptionOutline& option) {
    const auto value = option.choices.empty() ? option.value : join(option.choices, "|");
    const auto shown = option.is_operand() || value.empty() ? "" : " \\fI" + escaped(value) + "\\fR";
    return ".TP\n" + bold(option.name) + shown + "\n" + escaped(option.help) + "\n";
}

std::string footer(const Outline& outline) {
    return outline.footer.empty() ? "" : ".PP\n.nf\n" + escaped(outline.footer) + "\n.fi\n";
}

/// An option is explained where it first occurs, which `seen` remembers.
std::string section(const std::string& parent, const Outline& verb, std::vector<OptionOutline>& seen) {
    const auto words = parent + " " + verb.name;
    auto usage = words;
    std::string entries;
    std::vector<std::string> repeated;
    for (const auto& option : verb.options) {
        if (option.is_operand()) {
            usage += " " + option.name;
        } else if (std::ranges::find(seen, option) != seen.end()) {
            repeated.push_back(bold(option.name));
            continue;
        }
        seen.push_back(option);
        entries += entry(option);
    }
    auto text = ".SS " + escaped(usage) + "\n" + escaped(verb.summary) + ".\n" + entries +
                (repeated.empty() ? "" : ".PP\nAs above: " + join(repeated, ", ") + ".\n") + footer(verb);
    for (const auto& action : verb.verbs) {
        text += section(words, action, seen);
    }
    return text;
}

} // namespace

std::string write_manual(const Outline& program, std::span<const Outline> backends) {
    std::string page = ".TH CRASHLAB 1 \"\" \"Crash Lab " CRASHLAB_VERSION "\"\n.nh\n.ad l\n"
                       ".SH NAME\ncrashlab \\- find out what an agent does when a call fails halfway\n"
                       ".SH SYNOPSIS\n\\fBcrashlab\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR]...\n"
                       ".SH DESCRIPTION\n";
    page += escaped(program.summary) + "\n";
    for (const auto& option : program.options) {
        page += entry(option);
    }
    page += footer(program) + ".SH COMMANDS\n";
    auto seen = program.options;
    for (const auto& verb : program.verbs) {
        page += section("crashlab", verb, seen);
    }
    for (const auto& backend : backends) {
        page += ".SH " + escaped("OPTIONS OF --backend " + backend.name) + "\n";
        for (const auto& option : backend.options) {
            page += entry(option);
        }
    }
    return page + ".SH SEE ALSO\nThe pages in \\fIshare/doc/crashlab/docs\\fR, under the prefix of the installation.\n";
}

} // namespace crashlab
