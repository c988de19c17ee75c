#include "server.hpp"

#include "message.hpp"
#include "unpack.hpp"

#include <sys/mman.h>
#include <sys/sendfile.h>

#include <crashlab/boundary.hpp>

namespace crashlab::ssh {
namespace {

constexpr std::size_t most_names = 200;

/// Turns the places that a request names into paths, asking the lab for the parcels that are not here.
class Unloader {
  public:
    Unloader(ParcelCache& cache, int stream) : cache_(cache), stream_(stream) {}

    json::object specification_of(const json::object& request) {
        auto specification = object_at(request, "specification");
        for (const auto* program : {"supervisor", "launcher"}) {
            specification[program] = path_of(specification.at(program), kept_);
        }
        for (auto& mount : specification.at("mounts").as_array()) {
            mount.at("source") = path_of(mount.at("source"), kept_);
        }
        return specification;
    }

    Descriptor inputs_of(const json::object& request) {
        Descriptor inputs(checked(::memfd_create("inputs", MFD_CLOEXEC), "memfd_create"));
        const auto& bundles = array_at(request, "inputs");
        for (const auto& place : bundles) {
            std::vector<Descriptor> while_opening;
            const auto path = path_of(place, while_opening);
            Descriptor bundle(checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "open", path));
            if (bundles.size() == 1) {
                return bundle;
            }
            while (checked(::sendfile(inputs.get(), bundle.get(), nullptr, INT32_MAX), "copy", path) > 0) {
            }
        }
        return inputs;
    }

    [[nodiscard]] bool fetched() const { return fetched_; }

  private:
    std::string path_of(const json::value& item, std::vector<Descriptor>& locks) {
        const auto& place = item.as_object();
        const auto sha256 = text_at(place, "sha256");
        const auto size = integer_at(place, "size");
        auto held = cache_.hold(sha256, size, [&](const fs::path& directory) {
            fetched_ = true;
            send_object(stream_, {{"need", sha256}});
            return unpack(stream_, size, directory);
        });
        locks.push_back(std::move(held.lock));
        return held.directory.native() + text_at(place, "path");
    }

    ParcelCache& cache_;
    int stream_;
    std::vector<Descriptor> kept_;
    bool fetched_ = false;
};

} // namespace

/// One native box, and the parcels that it shows.
class Server::Box {
  public:
    Box(Server& server, int stream, std::string label)
        : server_(server), unloader_(server.cache_, stream), label_(std::move(label)) {}
    Box(const Box&) = delete;
    Box& operator=(const Box&) = delete;
    ~Box() {
        if (is_open()) {
            answer_from([&] { return close(); });
        }
    }

    json::object open(const json::object& request) {
        std::string specification;
        Descriptor inputs;
        try {
            specification = json::serialize(unloader_.specification_of(request));
            inputs = unloader_.inputs_of(request);
            if (unloader_.fetched()) {
                server_.cache_.trim(integer_at(request, "cache_bytes"));
            }
        } catch (const std::exception& error) {
            throw failure("sync_failed", std::string("the box's files could not be stored: ") + error.what());
        }
        std::int32_t channel = -1;
        const auto description = ask(server_.native_.open, bytes(specification), inputs.get(), &handle_, &channel);
        const std::scoped_lock lock(server_.mutex_);
        server_.channels_[label_].reset(channel);
        return parse_object(description);
    }

    json::object close() {
        {
            const std::scoped_lock lock(server_.mutex_);
            server_.channels_.erase(label_);
        }
        return parse_object(ask(server_.native_.close, std::exchange(handle_, nullptr)));
    }

    [[nodiscard]] bool is_open() const { return handle_ != nullptr; }

  private:
    Server& server_;
    Unloader unloader_;
    std::string label_;
    void* handle_ = nullptr;
};

Descriptor Server::accept(std::string_view label) {
    if (!label.empty()) {
        const std::scoped_lock lock(mutex_);
        auto channel = channels_.extract(std::string(label));
        return channel ? std::move(channel.mapped()) : Descriptor();
    }
    requests_.remove_if(
        [](const auto& request) { return request.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
    auto [ours, theirs] = stream_pair();
    // Whatever a request throws ends its own stream and no other.
    requests_.push_back(std::async(
        std::launch::async, [this](Descriptor stream) { serve(stream.get()); }, std::move(ours)));
    return std::move(theirs);
}

void Server::serve(int stream) {
    const auto request = receive_object(stream, max_request_bytes);
    if (text_at(request, "do") == "open") {
        keep_box(stream, request);
    } else {
        send_object(stream, answer_from([&] { return reclaim(); }));
    }
}

void Server::keep_box(int stream, const json::object& request) {
    Box box(*this, stream, text_at(request, "label"));
    send_object(stream, answer_from([&] { return box.open(request); }));
    if (box.is_open()) {
        receive_object(stream);
        send_object(stream, answer_from([&] { return box.close(); }));
    }
}

json::object Server::reclaim() {
    auto removed = texts_at(parse_object(ask(native_.reclaim)), "removed");
    std::ranges::move(cache_.trim(INT64_MAX), std::back_inserter(removed));
    removed.resize(std::min(removed.size(), most_names));
    return {{"removed", to_array(removed)}};
}

} // namespace crashlab::ssh
