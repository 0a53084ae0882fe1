#pragma once

// The handlers. Each may assume its row's arity, writes exactly one reply, and changes nothing if it fails.

#include "protocol/call.hpp"

namespace miftah::commands {

using Handler = void(const Call&);

// strings.cpp, ranges.cpp and counters.cpp
Handler get, set, setnx, setex, getset, getdel, getex, mget, mset, delifeq, delex;
Handler append, value_length, getrange, setrange;
Handler incr, decr, incrby, decrby, incrbyfloat;
// keys.cpp and deadlines.cpp
Handler del, exists, type, rename_key, scan, keys, dbsize, flush, select_db;
Handler expire, ttl, persist;
// transactions.cpp and scripts.cpp
Handler multi, exec, discard, watch, unwatch;
Handler eval, script_load, script_exists, script_flush;
// connection.cpp and clients.cpp
Handler ping, quit, auth, hello, readonly, help;
Handler client_id, client_setname, client_getname, client_setinfo, client_list, client_kill;
// server.cpp and info.cpp
Handler config_get, command_list, command_count, server_time;
Handler info;

// Nothing, SYNC or ASYNC. They all mean the same here.
bool is_flush_mode(Args words);
// The exact memory that MSET with these words needs.
Demand demand_of_pairs(const Store& store, Db db, Args args);

}  // namespace miftah::commands
