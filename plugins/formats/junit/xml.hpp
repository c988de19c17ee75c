#pragma once

#include <crashlab/text.hpp>

namespace crashlab::junit {

/// One line of any bytes, fit for an attribute or an element. What XML 1.0 forbids is spelt out.
inline std::string escaped(std::string_view line) {
    std::string xml;
    for_each_character(printable(line), [&](int code, std::string_view character) {
        if (code == '<' || code == '>' || code == '&' || code == '"') {
            xml += code == '<' ? "&lt;" : code == '>' ? "&gt;" : code == '&' ? "&amp;" : "&quot;";
        } else if (code == 0xfffe || code == 0xffff) {
            xml += hex_escape('u', 4, static_cast<unsigned>(code));
        } else if (code == '|' && xml.ends_with("[[ATTACHMENT")) {
            // A CI would take what follows for a file to attach.
            xml += hex_escape('x', 2, '|');
        } else {
            xml += character;
        }
    });
    return xml;
}

inline std::string attribute(const std::string& name, std::string_view value) {
    return " " + name + "=\"" + escaped(value) + "\"";
}

inline std::string escaped_lines(const std::vector<std::string>& lines) {
    std::string xml;
    for (const auto& line : lines) {
        xml += escaped(line) + "\n";
    }
    return xml;
}

} // namespace crashlab::junit
