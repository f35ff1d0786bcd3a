// The subcommands, one file each. Each gives its exit code, and throws an Error for a fault of its own.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/options.hpp"

namespace outgate {

struct RunOptions {
  PolicyOptions policy;
  UpstreamOptions upstream;
  std::optional<std::string> session;
  std::optional<std::string> audit;
  std::string synthetic_range = "198.18.0.0/15";
  std::optional<std::string> ca_certificate;
  std::optional<std::string> ca_key;
  std::vector<std::string> kept_sockets;
  std::vector<std::string> published;
  bool quiet = false;
  std::vector<std::string> command;
};
int run(const RunOptions& options);

struct CheckOptions {
  PolicyOptions policy;
  std::optional<std::string> request;
  std::optional<std::string> as;
  std::optional<std::string> proxy;
};
int check(const CheckOptions& options);

int doctor();

}  // namespace outgate
