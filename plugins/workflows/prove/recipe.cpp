#include "recipe.hpp"

#include "canonical.hpp"
#include "embedded/recipe_schema.hpp"

namespace crashlab::prove {

json::object read_recipe(const fs::path& file, const AppFiles& app, bool borrowed) {
    constexpr std::size_t max_recipe_bytes = std::size_t{1} << 20U;
    return about_file(file, [&] {
        auto recipe = read_document(file, max_recipe_bytes);
        require_schema(embedded::recipe_schema, recipe);
        if (auto files = texts_at(object_at(recipe, "data_store"), "migrations"); borrowed && !files.empty()) {
            std::erase_if(files, [&](const auto& path) { return !app.has(path); });
            recipe["data_store"].as_object()["migrations"] = to_array(files);
        }
        for (const auto& path : sql_files_of(recipe)) {
            if (!app.has(path)) {
                throw invalid(quote(path) + " is not a file in the copy of " + printable(app.root.native()),
                              "/data_store");
            }
        }
        if (find_member(recipe, "install") != nullptr || find_member(recipe, "base_image") != nullptr) {
            recipe.emplace("notes", json::array())
                .first->value()
                .as_array()
                .emplace_back("install and base_image are not used: a box has no network, so dependencies come from "
                              "the app's installed tree or from --image");
        }
        return recipe;
    });
}

std::vector<std::string> sql_files_of(const json::object& recipe) {
    const auto& store = object_at(recipe, "data_store");
    auto files = texts_at(store, "migrations");
    if (auto seed = text_at(store, "seed_sql"); !seed.empty()) {
        files.push_back(std::move(seed));
    }
    return files;
}

} // namespace crashlab::prove
