#include "core/gateway/gateway.hpp"

#include "core/gateway/any_host.hpp"
#include "core/gateway/dns.hpp"

namespace crashlab {
namespace {

constexpr const char* resolver_address = "127.0.0.53";

/// Servers look up the name of their own address, which is no attempt to leave the box.
bool is_reverse_of_loopback(std::string_view name) {
    constexpr std::string_view zone = ".in-addr.arpa";
    const bool numeric = name.find_first_not_of("0123456789.") == name.size() - zone.size() + 1;
    return (numeric && (name.ends_with(".127.in-addr.arpa") || name == "0.0.0.0.in-addr.arpa")) ||
           (name.ends_with(".ip6.arpa") && name.find_first_not_of("01.") == name.rfind("ip6"));
}

std::string describe_address(const json::object& fields) {
    const auto address = text_at(fields, "address");
    if (address.empty()) {
        return "an address outside the box";
    }
    return (address.find(':') != std::string::npos ? "[" + address + "]" : address) + ":" +
           std::to_string(integer_at(fields, "port"));
}

} // namespace

Gateway::Gateway(Scene& scene, Channel& channel, Dispatcher& dispatcher, std::string from)
    : scene_(scene), channel_(channel), dispatcher_(dispatcher), from_(std::move(from)) {
    server_.on_rejected = [this](std::string_view cause) { scene_.reject(cause, from_); };
    server_.serves_name = [this](std::string_view name) {
        const bool served = !address_of(name).empty();
        if (!served) {
            scene_.block(name, from_);
        }
        return served;
    };
    server_.on_request = [this](std::shared_ptr<const HttpRequest> request, std::shared_ptr<Responder> client) {
        const auto& hosts = scene_.plan.hosts;
        if (const auto host = hosts.find(hosts.contains(request->host) ? request->host : any_host);
            host != hosts.end()) {
            dispatcher_.dispatch(host->second, std::move(request), std::move(client), from_);
        } else if (request->host.empty()) {
            server_.on_rejected("the request names no host");
            client->send({400});
        } else {
            scene_.block(request->host, from_);
            client->send({421});
        }
    };
    channel.on(Op::accepted,
               [this](const Frame& frame) { listeners_.at(integer_at(frame.fields, "listener"))(frame.id); });
    channel.on(Op::blocked, [this](const Frame& frame) { scene_.block(describe_address(frame.fields), from_); });
}

void Gateway::listen(int own_port) {
    channel_.open(Op::listen, {{"address", resolver_address}, {"port", 53}, {"udp", true}}, [this](const Frame& frame) {
        if (frame.op == Op::datagram) {
            resolve(frame);
        } else if (frame.op != Op::done) {
            throw_refusal(frame);
        }
    });
    listen_where([&](const Endpoint& endpoint) { return endpoint.second != own_port; }, true);
}

void Gateway::share_port(int own_port) {
    listen_where(
        [&](const Endpoint& endpoint) { return endpoint.second == own_port && endpoint.first != loopback_address; },
        false);
}

void Gateway::reach_agent(Upstream agent) {
    listen_at({std::string(loopback_address), agent.port}, true, [this, agent](std::uint32_t stream) {
        relay(scene_, channel_, stream, {.server = agent, .from = from_});
    });
}

void Gateway::listen_where(const std::function<bool(const Endpoint&)>& wanted, bool required) {
    for (const auto& endpoint : scene_.plan.endpoints) {
        if (wanted(endpoint)) {
            listen_at(endpoint, required, [this](std::uint32_t stream) { serve_http(channel_, stream, server_); });
        }
    }
    for (const auto& entry : scene_.plan.relays) {
        if (wanted(entry.first)) {
            listen_at(entry.first, required, [this, fixture = entry.second](std::uint32_t stream) {
                relay(scene_, channel_, stream, dispatcher_.route_to(fixture, from_));
            });
        }
    }
}

void Gateway::listen_at(const Endpoint& endpoint, bool required, Serve serve) {
    const auto id = channel_.open(Op::listen, {{"address", endpoint.first}, {"port", endpoint.second}},
                                  [required](const Frame& frame) {
                                      if (frame.op != Op::done && required) {
                                          throw_refusal(frame);
                                      }
                                  });
    listeners_[id] = std::move(serve);
}

std::string Gateway::address_of(std::string_view name) const {
    if (name == "localhost" || name == "127.0.0.1" || name.ends_with(".localhost")) {
        return "127.0.0.1";
    }
    const auto found = scene_.plan.addresses.find(name);
    if (found != scene_.plan.addresses.end()) {
        return found->second;
    }
    return std::string(scene_.plan.hosts.contains(any_host) ? gateway_address : "");
}

void Gateway::resolve(const Frame& frame) const {
    const auto question = parse_dns_query(frame.bytes);
    if (!question) {
        server_.on_rejected("malformed DNS query");
        return;
    }
    const auto address = address_of(question->name);
    if (address.empty() && !is_reverse_of_loopback(question->name)) {
        scene_.block(question->name, from_);
    }
    channel_.send(Op::datagram, frame.id, frame.fields, dns_answer(*question, address));
}

} // namespace crashlab
