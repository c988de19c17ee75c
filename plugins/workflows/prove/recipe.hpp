#pragma once

#include "app_files.hpp"

// A recipe says how to run an app. recipe.schema.json has its fields.
namespace crashlab::prove {

/// Given for each secret that the app has no default for. Some libraries want 32 characters.
inline constexpr std::string_view dummy_secret = "dummy-dummy-dummy-dummy-dummy-32";
/// Stands for the SQLite file in a recipe that names none.
inline constexpr std::string_view default_database = "{DATA}/app.db";

/// One that is `borrowed` from a newer version loses the migrations that this one has not got yet.
json::object read_recipe(const fs::path& file, const AppFiles& app, bool borrowed);

/// Reads the app's files, and runs none of them. Throws Obstacle.
json::object derive_recipe(const AppFiles& app);

/// The SQL files that a recipe applies, in order.
std::vector<std::string> sql_files_of(const json::object& recipe);

} // namespace crashlab::prove
