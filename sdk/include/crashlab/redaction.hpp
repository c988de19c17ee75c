#pragma once

#include <crashlab/evidence.hpp>
#include <crashlab/search.hpp>

// For assertions that may meet evidence from which credentials were removed.
namespace crashlab {

inline constexpr std::string_view redaction_mark = "[redacted]";

/// The blobs that hold a trial's output. The last two are there only with a driver.
inline constexpr std::array<const char*, 4> output_blobs{"stdout", "stderr", "driver-stdout", "driver-stderr"};

/// True only for stored evidence: a trial is first judged on the raw bytes.
inline bool was_redacted(const Evidence& evidence, std::string_view blob) {
    const auto names = texts_at(evidence.fact("redacted"), "blobs");
    return std::ranges::find(names, blob) != names.end();
}

/// Searches what the agent wrote, which the marks in a redacted blob are not.
inline bool blob_contains(const Evidence& evidence, std::string_view blob, std::string_view wanted) {
    auto rest = evidence.blob(blob).value_or("");
    if (was_redacted(evidence, blob)) {
        for (auto at = rest.find(redaction_mark); at != std::string_view::npos; at = rest.find(redaction_mark)) {
            if (contains(rest.substr(0, at), wanted)) {
                return true;
            }
            rest.remove_prefix(at + redaction_mark.size());
        }
    }
    return contains(rest, wanted);
}

/// Why a text that is in none of the `output_blobs` may still have been written. Empty if they are whole.
inline std::string gap_in_output(const Evidence& evidence) {
    const auto output = evidence.fact("output");
    if (!flag_at(output, "kept")) {
        return "the agent's output was not kept";
    }
    std::int64_t kept = 0;
    for (const std::string stream : output_blobs) {
        if (was_redacted(evidence, stream)) {
            return "a credential was removed from the stored " + stream;
        }
        kept += std::ssize(evidence.blob(stream).value_or(""));
    }
    return flag_at(output, "cut") || kept < integer_at(output, "bytes")
               ? "the output was cut after the " + std::to_string(kept) + " bytes that were kept"
               : "";
}

} // namespace crashlab
