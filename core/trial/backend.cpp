#include "core/trial/backend.hpp"

#include <crashlab/system.hpp>
#include <span>

#include "core/base/defaults.hpp"
#include "core/loader/calls.hpp"

namespace crashlab {
namespace {

json::object connect_to(Plugin<crashlab_backend> plugin, const json::object& options) {
    return plugin->connect != nullptr
               ? ask_for("connection", *plugin.entry, plugin->connect, bytes(json::serialize(options)))
               : json::object();
}

void disconnect_from(Plugin<crashlab_backend> plugin) noexcept {
    try {
        if (plugin->disconnect != nullptr) {
            ask_plugin(*plugin.entry, plugin->disconnect);
        }
    } catch (const std::exception& error) {
        log_line(CRASHLAB_LOG_WARNING, error.what());
    }
}

} // namespace

Backend::Backend(BackendChoice choice)
    : choice_(std::move(choice)), plugin_(load_backend(choice_.id.empty() ? defaults::local_backends[0] : choice_.id)),
      may_fall_back_(choice_.id.empty()) {}

Plugin<crashlab_backend> Backend::plugin() {
    const std::scoped_lock lock(mutex_);
    return plugin_;
}

json::object Backend::connect() {
    const std::scoped_lock lock(mutex_);
    if (refusal_) {
        std::rethrow_exception(refusal_);
    }
    try {
        return connection_ ? *connection_ : connection_.emplace(connect_to(plugin_, choice_.options));
    } catch (const std::exception&) {
        refusal_ = std::current_exception();
        throw;
    }
}

void Backend::disconnect() noexcept {
    if (std::exchange(connection_, std::nullopt)) {
        disconnect_from(plugin_);
    }
}

bool Backend::fall_back(const crashlab_plugin* refusing, const Problem& refusal) {
    const std::scoped_lock lock(mutex_);
    if (refusing != plugin_.entry) {
        return true;
    }
    if (refusal.status != CRASHLAB_UNSUPPORTED || !std::exchange(may_fall_back_, false)) {
        return false;
    }
    for (const auto id : std::span(defaults::local_backends).subspan(1)) {
        try {
            const auto next = load_backend(id);
            const auto connection = connect_to(next, {});
            if (flag_at(connection, "remote")) {
                disconnect_from(next);
                continue;
            }
            log_line(CRASHLAB_LOG_INFO, "Using the " + std::string(id) + " backend, as " + refusing->id +
                                            " cannot work here: " + refusal.what());
            // Other threads may still be in the first one, so it stays connected.
            plugin_ = next;
            connection_ = connection;
            refusal_ = nullptr;
            return true;
        } catch (const Problem& problem) {
            log_line(problem.status == CRASHLAB_FAILED ? CRASHLAB_LOG_WARNING : CRASHLAB_LOG_DEBUG, problem.what());
        }
    }
    return false;
}

Backend::Opened Backend::open(json::object specification, int inputs) {
    if (!choice_.image.empty()) {
        specification["image"] = choice_.image;
    }
    for (;;) {
        Opened box{plugin()};
        try {
            connect();
            std::int32_t channel = -1;
            box.description = ask_plugin(*box.plugin.entry, box.plugin->open, bytes(json::serialize(specification)),
                                         inputs, &box.handle, &channel);
            if (struct stat status{};
                box.handle == nullptr || channel <= STDERR_FILENO || ::fstat(channel, &status) != 0) {
                throw misbehaved(*box.plugin.entry, "opened a box, but gave no handle or no channel for it");
            }
            box.channel.reset(channel);
        } catch (const Problem& problem) {
            if (fall_back(box.plugin.entry, problem)) {
                continue;
            }
            throw;
        }
        std::call_once(first_box_, [&] {
            const std::scoped_lock lock(mutex_);
            may_fall_back_ = false;
        });
        if (specification.contains("image") && box.description.find("\"image\"") == std::string::npos) {
            std::call_once(image_ignored_, [&] {
                log_line(CRASHLAB_LOG_WARNING, std::string("the ") + box.plugin.entry->id + " backend uses no image; " +
                                                   quote(text_at(specification, "image")) +
                                                   " needs a container --backend");
            });
        }
        return box;
    }
}

std::string Backend::flags() const {
    std::string words = choice_.id.empty() ? "" : " --backend " + shell_word(choice_.id);
    for (const auto& option : choice_.options) {
        const auto& given = option.value();
        for (const auto& value : given.is_array() ? given.as_array() : json::array(1, given)) {
            words += " --" + std::string(option.key());
            if (!value.is_bool()) {
                words += " " + shell_word(value.is_string() ? std::string(text_of(value)) : json::serialize(value));
            }
        }
    }
    return choice_.image.empty() ? words : words + " --image " + shell_word(choice_.image);
}

std::size_t Backend::jobs(std::size_t requested) {
    try {
        const auto connection = requested == 0 ? connect() : json::object();
        return flag_at(connection, "remote") ? std::max<std::int64_t>(integer_at(connection, "jobs"), 1) : requested;
    } catch (const std::exception&) {
        // Each trial reports it.
        return requested;
    }
}

} // namespace crashlab
