#pragma once

#include <crashlab/host.hpp>
#include <filesystem>
#include <optional>

namespace crashlab::iops {

/// For every document, artifact and agent file.
inline constexpr std::size_t max_file_bytes = std::size_t{1} << 20U;

/// Reads a file, or enough of it to show that it is too large. Gives nothing if it is not a regular file, and
/// throws std::system_error if it cannot be opened or is a symbolic link.
std::optional<std::string> read_regular_file(const std::filesystem::path& path);

struct Issue {
    std::string code;
    std::string pointer;
    std::string message;
};
using Issues = std::vector<Issue>;

/// A strict JSON object, which can say where in its file something is wrong.
class Document {
  public:
    /// Throws `invalid_json` or `input_limit`.
    Document(std::string name, std::string text);
    /// Also throws `local_io_error`.
    static Document load(const std::string& path);

    [[nodiscard]] const json::object& root() const { return root_.get_object(); }
    /// `schema` may refer to schemas/definitions.json.
    [[nodiscard]] Issues schema_violations(std::string_view schema) const;
    /// Throws the issues, if there are any.
    void refuse_if_any(Issues issues) const;

  private:
    [[nodiscard]] std::string path_of(std::string_view pointer) const;

    std::string name_;
    std::string text_;
    json::value root_;
};

/// The same for a document that is not in a file.
Issues schema_violations(std::string_view schema, std::string_view text);

} // namespace crashlab::iops
