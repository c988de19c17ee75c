#pragma once

#include <crashlab/json.hpp>
#include <filesystem>
#include <functional>

namespace crashlab::prove {

inline constexpr std::size_t runs_per_spec = 3;

/// All that is stored about one version of an app. It holds no secret.
struct Proof {
    struct Claim {
        json::object spec;
        /// Of the spec with its secrets, to tell whether two proofs asked the same.
        std::string source_sha256;
        std::vector<json::object> runs;
    };

    /// Null if none could be derived.
    json::value recipe;
    /// `{reason, message}` if the app could not be run.
    json::object obstacle;
    /// Where and when it ran.
    json::object circumstances;
    std::vector<Claim> claims;

    /// The content of `result.json`.
    [[nodiscard]] json::object result() const;

    using Publish = std::function<void(const std::string& name, const std::string& content)>;
    void store(const Publish& publish) const;

    /// Reads what `store` wrote, and judges it again. Adds a line to `mismatches` for each file that is not as it
    /// must be, and then gives a proof with no runs.
    static Proof replay(const std::filesystem::path& directory, std::vector<std::string>& mismatches);
    static bool is_stored_in(const std::filesystem::path& directory);
};

} // namespace crashlab::prove
