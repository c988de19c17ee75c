#pragma once

#include <crashlab/json.hpp>
#include <crashlab/system.hpp>
#include <map>

namespace crashlab::phase {

/// Makes the parents too. `mode` is `O_TRUNC` or `O_APPEND`.
void write_file(const fs::path& path, std::string_view content, int mode = O_TRUNC);

void make_fixture(const json::object& fixture);

/// A contract's `[assert]`, against how things stood when this was made.
class Watch {
  public:
    explicit Watch(const json::object& assertions);

    /// Such as "changed:PATH", for `unchanged`, `absent` and `alive`.
    [[nodiscard]] json::array effects() const;

    /// `{effects, texts}`, with the text of each file that `absent_line` names.
    [[nodiscard]] json::object read() const;

  private:
    const json::object& assertions_;
    std::map<std::string, std::string> snapshots_;
};

} // namespace crashlab::phase
