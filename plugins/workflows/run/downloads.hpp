#pragma once

#include <crashlab/command.hpp>
#include <crashlab/system.hpp>

namespace crashlab::run {

/// A file or a directory to bring back from the box.
struct Download {
    /// Takes `PATH` or `PATH=LOCAL`.
    explicit Download(const std::string& written);

    /// Refuses, before anything runs, one that could not be carried out.
    void place_in(const std::string& directory);

    /// As the user wrote it, and then relative to the workspace.
    std::string remote;
    /// Empty for beneath the output directory.
    fs::path local;
};

/// Gives `{path, state, saved?, files?, left_out?}`, where the state is "saved" or says why it is not.
json::object fetch(const Download& download, const OpenStage& stage, const Desk& desk);

} // namespace crashlab::run
