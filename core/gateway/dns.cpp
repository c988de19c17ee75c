#include "core/gateway/dns.hpp"

#include <arpa/inet.h>

#include <crashlab/text.hpp>

namespace crashlab {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t header_size = 12;
constexpr std::size_t longest_label = 63;
constexpr std::size_t longest_name = 253;

} // namespace

std::optional<DnsQuestion> parse_dns_query(std::string_view datagram) {
    constexpr unsigned reply_and_opcode_bits = 0xf8;
    const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(datagram[index]); };
    if (datagram.size() <= header_size || (byte(2) & reply_and_opcode_bits) != 0 || datagram.substr(4, 2) != "\0\1"sv) {
        return std::nullopt;
    }
    DnsQuestion question;
    std::size_t at = header_size;
    for (; at < datagram.size() && byte(at) != 0; at += 1 + byte(at)) {
        if (byte(at) > longest_label) {
            return std::nullopt;
        }
        question.name.append(at > header_size ? "." : "").append(datagram.substr(at + 1, byte(at)));
    }
    // The empty label, then the type and the class.
    const auto end = at + 5;
    if (end > datagram.size() || question.name.size() > longest_name) {
        return std::nullopt;
    }
    std::ranges::transform(question.name, question.name.begin(), ascii_lower);
    question.wants_ipv4 = datagram.substr(at + 1, 2) == "\0\1"sv;
    question.echo = datagram.substr(0, end);
    return question;
}

std::string dns_answer(const DnsQuestion& question, const std::string& ipv4_address) {
    const bool has_record = question.wants_ipv4 && !ipv4_address.empty();
    auto answer = question.echo;
    // An authoritative reply with recursion available, then NXDOMAIN or no error.
    answer.replace(2, 2, ipv4_address.empty() ? "\x85\x83" : "\x85\x80");
    answer.replace(6, 6, has_record ? "\0\1\0\0\0\0"sv : "\0\0\0\0\0\0"sv);
    if (has_record) {
        std::array<char, 4> address{};
        ::inet_pton(AF_INET, ipv4_address.c_str(), address.data());
        // The question's name, type A, class IN, an hour to live, four bytes.
        answer.append("\xc0\x0c\0\1\0\1\0\0\x0e\x10\0\4"sv).append(address.data(), address.size());
    }
    return answer;
}

} // namespace crashlab
