#pragma once

#include <crashlab/json.hpp>
#include <set>

namespace crashlab::prove {

/// As the spec format defines it.
bool is_secret_name(std::string_view name);

/// Hides what stands under a secret's name, what looks like a token, and each value that it has learnt, wherever that
/// turns up. Nothing is judged on what it gives while the original is at hand.
class Secrets {
  public:
    void learn(std::string_view secret);
    /// Learns the values of secret members at any depth, and of secret parameters in strings.
    void learn_from(const json::value& value, bool secret = false);

    [[nodiscard]] std::string hide_text(std::string_view bytes) const;
    [[nodiscard]] json::value hide(const json::value& value, bool secret = false) const;

  private:
    /// A shorter value is hidden only under its name: elsewhere it is more likely chance.
    static constexpr std::size_t shortest_learnt = 4;

    void learn_credential(std::string_view name, std::string_view value);
    [[nodiscard]] std::size_t known_length_at(std::string_view rest) const;

    std::set<std::string, std::less<>> known_;
};

} // namespace crashlab::prove
