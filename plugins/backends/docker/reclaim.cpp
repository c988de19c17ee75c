#include "reclaim.hpp"

#include "labels.hpp"

namespace crashlab::docker {
namespace {

constexpr int most_runtime_layers = 8;
constexpr int most_files_layers = 64;
constexpr std::int64_t least_kept_seconds = 3600;

bool owner_may_live(const json::object& marks) {
    const auto expires = std::strtoll(text_at(marks, labels::expires).c_str(), nullptr, 10);
    return owner_is_alive(text_at(marks, labels::owner)).value_or(labels::now() < expires);
}

json::array list_labelled(const Engine& engine, const std::string& listing, const char* label) {
    const json::object filters{{"label", json::array{std::string_view(label)}}};
    auto found = engine.get(listing + "filters=" + url_encoded(json::serialize(filters)));
    return found.is_array() ? std::move(found.as_array()) : json::array();
}

struct Layer {
    std::string reference;
    std::int64_t created = 0;
    json::object marks;

    [[nodiscard]] bool is_runtime() const { return text_at(marks, labels::role) == labels::runtime_role; }
    [[nodiscard]] bool is_kept() const { return text_at(marks, labels::role) != labels::per_run_role; }
};

/// Each comes before the one that it was made from, and otherwise the newest first.
std::vector<Layer> list_layers(const Engine& engine) {
    std::vector<Layer> layers;
    for (const auto& item : list_labelled(engine, "/images/json?", labels::layer)) {
        const auto& image = item.as_object();
        const auto& marks = object_at(image, "Labels");
        const auto own = std::string(labels::layer_repository) + ":" + text_at(marks, labels::layer);
        auto tags = texts_at(image, "RepoTags");
        std::erase(tags, "<none>:<none>");
        // Of two runs that make the same image at once, one loses the tag.
        if (tags.empty() || std::ranges::count(tags, own) > 0) {
            layers.push_back({tags.empty() ? text_at(image, "Id") : own, integer_at(image, "Created"), marks});
        }
    }
    std::ranges::sort(layers, {}, [](const Layer& layer) { return std::pair(layer.is_runtime(), -layer.created); });
    return layers;
}

} // namespace

bool remove_image(const Engine& engine, const std::string& reference) {
    // Pruning would take an untagged image of the user's along with the last of ours that was made from it.
    const auto target = "/images/" + url_encoded(reference) + "?noprune=1";
    return engine.call({"DELETE", target}, {not_found, conflict}).status != conflict;
}

void trim_images(const Engine& engine) {
    int runtime_room = most_runtime_layers;
    int files_room = most_files_layers;
    for (const auto& layer : list_layers(engine)) {
        auto& room = layer.is_runtime() ? runtime_room : files_room;
        if (layer.is_kept() ? --room < 0 && layer.created + least_kept_seconds < labels::now()
                            : !owner_may_live(layer.marks)) {
            remove_image(engine, layer.reference);
        }
    }
}

json::object reclaim_leftovers(const Engine& engine) {
    json::array removed;
    json::array kept;
    for (const auto& item : list_labelled(engine, "/containers/json?all=1&", labels::name)) {
        const auto& marks = object_at(item.as_object(), "Labels");
        const auto name = text_at(marks, labels::name);
        if (std::ranges::count(texts_at(item.as_object(), "Names"), "/" + name) == 0) {
            continue;
        }
        const bool alive = owner_may_live(marks);
        if (!alive) {
            engine.remove_container(text_at(item.as_object(), "Id"));
        }
        (alive ? kept : removed).emplace_back("container " + name);
    }
    auto layers = list_layers(engine);
    const bool at_work = !kept.empty() || std::ranges::any_of(layers, [](const Layer& layer) {
        return !layer.is_kept() && owner_may_live(layer.marks);
    });
    for (const auto& layer : layers) {
        const bool wanted = layer.is_kept() ? at_work : owner_may_live(layer.marks);
        (!wanted && remove_image(engine, layer.reference) ? removed : kept).emplace_back("image " + layer.reference);
    }
    return {{"removed", removed}, {"kept", kept}};
}

} // namespace crashlab::docker
