#pragma once

#include <crashlab/descriptor.hpp>

#include "core/base/system.hpp"
#include "core/evidence/ledger.hpp"

namespace crashlab {

/// Where evidence and reports are written. Only their user can read them.
class OutputDirectory {
  public:
    /// Refuses a path that exists.
    explicit OutputDirectory(fs::path path);

    /// A new one under `crashlab-runs/`.
    static OutputDirectory fresh();
    static OutputDirectory existing(fs::path path);

    /// Refuses if another live command holds the directory.
    void lock() const;

    /// The file appears whole, or not at all.
    void publish(const std::string& name, std::string_view content) const;
    void publish(const std::string& name, const std::function<void(int descriptor)>& fill) const;
    /// For a file that a later, published one vouches for.
    void write(const std::string& name, const std::function<void(int descriptor)>& fill) const;

    [[nodiscard]] const fs::path& path() const { return path_; }

  private:
    OutputDirectory(fs::path path, Descriptor directory) : path_(std::move(path)), directory_(std::move(directory)) {}

    fs::path path_;
    Descriptor directory_;
};

/// Told of the file that completes a trial, when all the others have been written.
using BeforeLast = std::function<void(const std::string& name, std::string_view content)>;

/// Writes the ledger and its reports, and gives the summary.
json::object store_trial(Ledger& ledger, const OutputDirectory& directory, const BeforeLast& before_last = {});

/// Without the evidence that it should have, a trial is an error, whatever it found.
json::object unstored_judgement(const std::exception& cause);

/// Reads a stored ledger and its blobs. Refuses any that differs from its recorded hash.
Ledger load_ledger(const fs::path& directory, std::string_view sha256);

} // namespace crashlab
