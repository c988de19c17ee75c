#include "core/gateway/gateway.hpp"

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

} // namespace

Gateway::Gateway(Scene& scene, Channel& channel, Dispatcher& dispatcher) : scene_(scene), channel_(channel) {
    server_.on_rejected = [&scene](std::string_view cause) { scene.record("rejected", {{"cause", cause}}); };
    server_.serves_name = [this](std::string_view name) {
        const bool served = !address_of(name).empty();
        if (!served) {
            scene_.block(name);
        }
        return served;
    };
    server_.on_request = [this, &dispatcher](std::shared_ptr<const HttpRequest> request,
                                             std::shared_ptr<Responder> client) {
        const auto& hosts = scene_.plan.hosts;
        if (const auto host = hosts.find(request->host); host != hosts.end()) {
            dispatcher.dispatch(host->second, std::move(request), std::move(client));
        } else if (request->host.empty()) {
            server_.on_rejected("the request names no host");
            client->send({400});
        } else {
            scene_.block(request->host);
            client->send({421});
        }
    };
    channel.on(Op::accepted, [this](const Frame& frame) { serve_http(channel_, frame.id, server_); });
}

void Gateway::listen() const {
    channel_.open(Op::listen, {{"address", resolver_address}, {"port", 53}, {"udp", true}}, [this](const Frame& frame) {
        if (frame.op == Op::datagram) {
            resolve(frame);
        } else if (frame.op != Op::done) {
            throw_refusal(frame);
        }
    });
    for (const auto& [address, port] : scene_.plan.endpoints) {
        channel_.post(Op::listen, {{"address", address}, {"port", port}});
    }
}

std::string Gateway::address_of(std::string_view name) const {
    if (name == "localhost" || name == "127.0.0.1" || name.ends_with(".localhost")) {
        return "127.0.0.1";
    }
    const auto declares = [&](const auto& host) { return host.first.substr(0, host.first.find(':')) == name; };
    return std::string(std::ranges::any_of(scene_.plan.hosts, declares) ? gateway_address : "");
}

void Gateway::resolve(const Frame& frame) const {
    const auto question = parse_dns_query(frame.bytes);
    if (!question) {
        server_.on_rejected("malformed DNS query");
        return;
    }
    const auto address = address_of(question->name);
    if (address.empty() && !is_reverse_of_loopback(question->name)) {
        scene_.block(question->name);
    }
    channel_.send(Op::datagram, frame.id, frame.fields, dns_answer(*question, address));
}

} // namespace crashlab
