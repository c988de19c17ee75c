#include "cargo.hpp"
#include "hosts.hpp"
#include "message.hpp"
#include "options.hpp"

#include <crashlab/backend.hpp>
#include <crashlab/library.hpp>
#include <crashlab/quantities.hpp>
#include <crashlab/system.hpp>

namespace crashlab::ssh {
namespace {

/// An opening may wait while another box's parcels cross a slow link. A dead link is noticed long before.
constexpr std::chrono::hours opening_patience{1};
constexpr std::chrono::minutes removal_patience{2};

std::string preface(const Route& route) {
    return "On " + route.host() + ": ";
}

class RemoteBox {
  public:
    /// Throws `StreamEnded` if the connection is lost.
    RemoteBox(Hosts::Place place, json::object request, const Cargo& cargo, int inputs)
        : place_(std::move(place)), control_(place_->dial()),
          interrupt_(static_cast<int>(integer_at(object_at(request, "specification"), "interrupt", -1))) {
        const auto label = random_hex(32);
        request["label"] = label;
        set_patience(control_.get(), opening_patience);
        send_object(control_.get(), request);
        const auto opened = result_of(supply(cargo.parcels, inputs), preface(*place_));
        description_ = {{"id", printable(text_at(opened, "id"))},
                        {"enforcement", object_at(opened, "enforcement")},
                        {"host", place_->host()}};
        if (!place_->lease().empty()) {
            description_["lease"] = place_->lease();
        }
        channel_ = place_->dial(label);
    }

    [[nodiscard]] json::object describe() const { return description_; }
    Descriptor take_channel() { return std::move(channel_); }

    json::object remove() {
        try {
            set_patience(control_.get(), removal_patience);
            send_object(control_.get(), {{"do", "close"}});
            const auto closed = result_of(receive_object(control_.get()), preface(*place_));
            return {{"memory_exceeded", flag_at(closed, "memory_exceeded")}};
        } catch (const StreamEnded&) {
            return {{"lost", place_->note_loss()}, {"code", "connection_lost"}, {"out_of_reach", true}};
        }
    }

  private:
    /// Sends what the far side asks for, each parcel once, and gives its answer.
    json::object supply(std::map<std::string, BoxContent::Part> unsent, int inputs) {
        for (;;) {
            await(POLLIN);
            auto answer = receive_object(control_.get());
            if (!answer.contains("need")) {
                return answer;
            }
            const auto parcel = unsent.extract(text_at(answer, "need"));
            if (!parcel) {
                throw failure("sync_failed", preface(*place_) + "it asked for something that is not the box's");
            }
            log(CRASHLAB_LOG_DEBUG,
                "sending " + std::to_string(parcel.mapped()->size()) + " bytes to " + place_->host());
            try {
                parcel.mapped()->write(
                    [&](std::string_view piece) {
                        await(POLLOUT);
                        send_bytes(control_.get(), piece);
                    },
                    inputs);
            } catch (const StreamEnded&) { // NOLINT(bugprone-empty-catch): if the far side gave up, it has said why.
            } catch (const std::exception& error) {
                throw_if_interrupted();
                throw failure("sync_failed", "Cannot send the box's files to " + place_->host() + ": " + error.what());
            }
        }
    }

    void await(short event) const {
        std::array<pollfd, 2> watched{{{control_.get(), event, 0}, {interrupt_, POLLIN, 0}}};
        const auto timeout = static_cast<int>(std::chrono::milliseconds(opening_patience).count());
        if (TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), timeout)) <= 0) {
            throw StreamEnded();
        }
        throw_if_interrupted();
    }

    void throw_if_interrupted() const {
        if (pollfd asked{interrupt_, POLLIN, 0}; ::poll(&asked, 1, 0) > 0) {
            throw failure("interrupted", "interrupted while the box's files were being sent");
        }
    }

    Hosts::Place place_;
    Descriptor control_, channel_;
    int interrupt_;
    json::object description_;
};

class Ssh {
  public:
    using Box = RemoteBox;
    static constexpr const char* options = "[" CRASHLAB_SSH_OPTIONS R"json(,
        {"name": "ssh-cache", "type": "text", "env": "CRASHLAB_SSH_CACHE",
         "help": "How much a host keeps of what it was sent (default 10GiB)"}])json";

    explicit Ssh(const json::object& values)
        : cache_bytes_(parse_option(values, "ssh-cache", "10GiB",
                                    [](const json::value& size) { return parse_size(size, "8MiB", "1TiB"); })),
          hosts_(destinations_in(values), bundled_program("crashlab-remote")) {}

    [[nodiscard]] json::object describe() const {
        std::vector<std::string> names;
        std::int64_t cores = 0;
        for (const auto& route : hosts_.routes()) {
            names.push_back(route->host() + (route->lease().empty() ? "" : " (" + route->lease() + ")"));
            cores += route->cores();
        }
        return {{"description", "namespaces on " + join(names, ", ")},
                {"remote", true},
                {"jobs", cores},
                {"keeps_files", true}};
    }

    std::unique_ptr<Box> open(json::object specification, int inputs) {
        const auto cargo = pack(specification, inputs);
        for (const auto& member : cargo->specification) {
            specification[member.key()] = member.value();
        }
        const json::object request{{"do", "open"},
                                   {"specification", std::move(specification)},
                                   {"inputs", cargo->inputs},
                                   {"cache_bytes", cache_bytes_}};
        const auto place = hosts_.take_place();
        try {
            return std::make_unique<Box>(place, request, *cargo, inputs);
        } catch (const StreamEnded&) {
            throw failure("connection_lost", place->note_loss());
        }
    }

    json::object reclaim() {
        json::array removed = to_array(LeaseDirectory().sweep());
        for (const auto& route : hosts_.routes()) {
            try {
                const auto stream = route->dial();
                set_patience(stream.get(), opening_patience);
                send_object(stream.get(), {{"do", "reclaim"}});
                for (const auto& name : texts_at(result_of(receive_object(stream.get()), preface(*route)), "removed")) {
                    removed.emplace_back(route->host() + ":" + printable(name));
                }
            } catch (const StreamEnded&) {
                throw failure("connection_lost", route->note_loss());
            }
        }
        return {{"removed", std::move(removed)}, {"kept", json::array()}};
    }

  private:
    std::shared_ptr<const Cargo> pack(const json::object& specification, int inputs) {
        try {
            auto cargo = packer_.cargo_of(specification, inputs);
            if (cargo->size > cache_bytes_) {
                throw std::length_error("they come to " + std::to_string(cargo->size) + " bytes; raise --ssh-cache");
            }
            return cargo;
        } catch (const std::exception& error) {
            throw failure("sync_failed", std::string("Cannot pack the box's files: ") + error.what());
        }
    }

    std::int64_t cache_bytes_;
    Packer packer_{bundled_program("crashlab-launcher")};
    Hosts hosts_;
};

} // namespace
} // namespace crashlab::ssh

CRASHLAB_PLUGIN(crashlab::BackendOf<crashlab::ssh::Ssh>);
