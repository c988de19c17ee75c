#pragma once

#include "core/trial/site.hpp"

namespace crashlab {

/// What is got ready once, for all trials of a scenario.
struct Cast {
    Cast(const Plan& plan, Backend& backend);

    Staged agent;
    std::optional<Staged> driver;
    /// By the index of the fixture.
    std::map<std::size_t, Staged> services;
    /// Over all their files, and the fixtures' settings.
    std::string sha256;
};

/// Runs one trial, from opening its boxes to removing them, and leaves what it measured in the ledger.
void play(Scene& scene, const Cast& cast, Backend& backend);

} // namespace crashlab
