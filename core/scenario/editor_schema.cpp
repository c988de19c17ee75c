#include "core/scenario/editor_schema.hpp"

#include "core/base/defaults.hpp"
#include "core/loader/loader.hpp"
#include "embedded/scenario_schema.hpp"

namespace crashlab {
namespace {

void move_references(json::value& schema, const std::string& root) {
    if (auto* items = schema.if_array()) {
        for (auto& item : *items) {
            move_references(item, root);
        }
    } else if (auto* members = schema.if_object()) {
        for (auto& member : *members) {
            if (member.key() == "$ref" && member.value().is_string()) {
                member.value() = root + std::string(text_of(member.value()).substr(1));
            } else {
                move_references(member.value(), root);
            }
        }
    }
}

class Composer {
  public:
    /// Gives a table the keys of whichever plugin its `selector` names.
    template <typename Load>
    void add_choice(std::string_view pointer, const char* selector, const char* interface, Load load,
                    std::string_view implied = "") {
        const auto common = object_at(table_at(pointer), "properties");
        const auto ids = ids_offering(interface);
        json::array branches;
        for (const auto& id : ids) {
            auto settings = parse_object(load(id)->schema);
            auto& properties = settings.emplace("properties", json::object()).first->value().as_object();
            for (const auto& member : common) {
                properties[member.key()] = json::object();
            }
            json::object condition{{"properties", {{selector, {{"const", id}}}}}};
            if (id != implied) {
                condition["required"] = json::array(1, selector);
            }
            branches.push_back(
                json::object{{"if", condition}, {"then", define(kind_of(interface) + "-" + id, std::move(settings))}});
        }
        auto& table = table_at(pointer);
        table.at("properties").at(selector).as_object()["enum"] = to_array(ids);
        table["allOf"] = std::move(branches);
    }

    /// A fixture of a pack, which is named PACK/FIXTURE, may be on any machine's search path.
    void allow_packs() {
        auto& use = table_at("/properties/fixtures/additionalProperties/properties/use");
        json::array choices{json::object{{"enum", use.at("enum")}}, json::object{{"pattern", "/"}}};
        use.erase("enum");
        use["anyOf"] = std::move(choices);
    }

    void add_workflow_tables() {
        for (const auto& id : ids_offering(CRASHLAB_WORKFLOW)) {
            auto reference = define("workflow-" + id, parse_object(load_workflow(id)->schema));
            table_at("/properties")[id] = std::move(reference);
        }
    }

    [[nodiscard]] const json::value& schema() const { return schema_; }

  private:
    json::object& table_at(std::string_view pointer) { return schema_.at_pointer(pointer).as_object(); }

    /// Gives the reference to it.
    json::object define(const std::string& name, json::object settings) {
        settings.erase("$schema");
        const auto root = "#/$defs/" + name;
        move_references(table_at("/$defs")[name] = std::move(settings), root);
        return {{"$ref", root}};
    }

    json::value schema_ = parse_json(embedded::scenario_schema);
};

} // namespace

json::value editor_schema() {
    Composer composer;
    composer.add_choice("/properties/agent", "adapter", CRASHLAB_ADAPTER, load_adapter, defaults::adapter);
    composer.add_choice("/properties/fixtures/additionalProperties", "use", CRASHLAB_FIXTURE, load_fixture);
    composer.add_choice("/properties/assertions/items", "use", CRASHLAB_ASSERTION, load_assertion);
    composer.allow_packs();
    composer.add_workflow_tables();
    return composer.schema();
}

} // namespace crashlab
