#pragma once

// The handlers. Each may assume its row's arity, writes exactly one reply, and changes nothing if that is an
// error.

#include "protocol/call.hpp"

namespace miftah::commands {

using Handler = void(Call&);

Handler get, set, setnx, setex, getset, getdel, getex, mget, mset, delifeq, delex;  // strings.cpp
Handler append, value_length, getrange, setrange;                                   // ranges.cpp
Handler incr, decr, incrby, decrby, incrbyfloat;                                    // counters.cpp
Handler del, exists, type, rename_key, scan, keys, dbsize, flush, select_db;        // keys.cpp
Handler expire, ttl, persist;                                                       // deadlines.cpp
Handler multi, exec, discard, watch, unwatch;                                       // transactions.cpp
Handler eval, script;                                                               // scripts.cpp
Handler ping, quit, auth, hello, readonly, help;                                    // connection.cpp
Handler client;                                                                     // clients.cpp
Handler info;                                                                       // info.cpp
Handler config, command, server_time;                                               // server.cpp

}  // namespace miftah::commands
