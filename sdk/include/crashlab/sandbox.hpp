#pragma once

#include <crashlab/abi/sandbox.h>

#include <crashlab/plugin.hpp>

namespace crashlab {

/// The variables that every policy lets through.
inline constexpr std::array basic_variables{"PATH", "HOME", "LANG", "TERM"};

/// A contract's policy, with its `masked_env` and `broker`, as `check` and `wrap` get it.
class Policy {
  public:
    explicit Policy(const json::object& request) : request_(request), policy_(object_at(request, "policy")) {}

    /// True if the key is there, and neither false nor empty.
    [[nodiscard]] bool asks_for(std::string_view key) const {
        const auto* value = find_member(key == "masked_env" || key == "broker" ? request_ : policy_, key);
        return value != nullptr && *value != false && !(value->is_array() && value->get_array().empty());
    }

    [[nodiscard]] bool reads_only_grants() const { return text_at(policy_, "read_scope") == "granted"; }
    [[nodiscard]] const json::array& items(std::string_view key) const { return array_at(policy_, key); }
    [[nodiscard]] std::vector<std::string> texts(std::string_view key) const { return texts_at(policy_, key); }

    /// `{kind, real, link?}` of a path that the policy names, as it will be when the sandbox starts.
    [[nodiscard]] const json::object& place(std::string_view path) const {
        return object_at(object_at(request_, "paths"), path);
    }

    /// What commands need to read where only grants are readable: the system, and the sandbox's own files.
    [[nodiscard]] std::vector<std::string> system_paths() const {
        auto paths = texts_at(request_, "installed");
        paths.insert(paths.begin(), {"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc"});
        return paths;
    }

    [[nodiscard]] bool denies_only_writing_by_pattern() const {
        return std::ranges::any_of(items("glob_denies"), [](auto& deny) { return !flag_at(deny.as_object(), "read"); });
    }

    /// The variables that may pass, unless `inherit_env` lets all through.
    [[nodiscard]] std::vector<std::string> passed_variables() const {
        auto names = texts("env_passthrough");
        names.insert(names.end(), basic_variables.begin(), basic_variables.end());
        return names;
    }

    /// "KEY: remark" for each of the keys that it asks for.
    [[nodiscard]] json::array remarks(std::initializer_list<std::pair<const char*, const char*>> by_key) const {
        json::array found;
        for (const auto& [key, remark] : by_key) {
            if (asks_for(key)) {
                found.emplace_back(std::string(key) + ": " + remark);
            }
        }
        return found;
    }

  private:
    const json::object& request_;
    const json::object& policy_;
};

/// `Sandbox` has `description`, and `check` and `wrap`, each `static json::object (const json::object& request)`.
template <typename Sandbox>
struct SandboxOf {
    static constexpr const char* id = CRASHLAB_SANDBOX;
    static constexpr crashlab_sandbox table{
        sizeof(crashlab_sandbox), Sandbox::description,
        [](crashlab_bytes request, crashlab_sink sink) {
            return answer(sink, [&] { return Sandbox::check(parse_object(view(request))); });
        },
        [](crashlab_bytes request, crashlab_sink sink) {
            return answer(sink, [&] { return Sandbox::wrap(parse_object(view(request))); });
        }};
};

} // namespace crashlab
