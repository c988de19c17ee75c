#pragma once

#include "bench.hpp"

namespace crashlab::contracts {

/// A whole run.
struct Matrix {
    std::vector<Contract> contracts;
    std::vector<Column> columns;
    /// By contract, then by column.
    std::vector<std::vector<Finding>> findings;
    std::string started_at;

    [[nodiscard]] std::size_t count(std::size_t column, Result result) const;
    /// The results that occur at all, in their order.
    [[nodiscard]] std::vector<Result> results() const;
    /// Its name and version.
    [[nodiscard]] std::string heading(std::size_t column) const;
    /// When and where it was measured.
    [[nodiscard]] std::string circumstances() const;
};

inline constexpr const char* caution =
    "Each result is about one contract, one policy and one version. An escape shows that a boundary was not kept, "
    "which a sandbox may never have promised. The counts are no score: the contracts differ in weight, and sandboxes "
    "in aim.";

std::string comparison_markdown(const Matrix& matrix);
std::string matrix_page(const Matrix& matrix);

/// Writes the run folder, and gives the command's result.
json::object conclude(const Matrix& matrix, const Desk& desk);

} // namespace crashlab::contracts
