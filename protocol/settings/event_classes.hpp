#pragma once

// The bits of Settings::keyspace_events, each with its letter in notify-keyspace-events.
namespace miftah::events {

// The channels that events are published on.
constexpr unsigned kKeyspace = 1U << 0;  // K
constexpr unsigned kKeyevent = 1U << 1;  // E

// The classes of events that are published.
constexpr unsigned kGeneric = 1U << 2;    // g
constexpr unsigned kString = 1U << 3;     // $
constexpr unsigned kList = 1U << 4;       // l
constexpr unsigned kSet = 1U << 5;        // s
constexpr unsigned kHash = 1U << 6;       // h
constexpr unsigned kSortedSet = 1U << 7;  // z
constexpr unsigned kExpired = 1U << 8;    // x
constexpr unsigned kEvicted = 1U << 9;    // e
constexpr unsigned kStream = 1U << 10;    // t
constexpr unsigned kKeyMiss = 1U << 11;   // m
constexpr unsigned kModule = 1U << 12;    // d
constexpr unsigned kNewKey = 1U << 13;    // n

// A, which leaves out misses and new keys.
constexpr unsigned kAll =
    kGeneric | kString | kList | kSet | kHash | kSortedSet | kExpired | kEvicted | kStream | kModule;

}  // namespace miftah::events
