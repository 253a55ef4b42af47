#pragma once

#include "engine/remote/transport.h"

namespace octavo::worker {

// Certificates and keys are PEM text, and `authorization` is the value of that header.

struct ClientSettings {
  std::string address, authorization{}, trusted_certificates{};
  bool in_the_clear = false;
};

struct ServerSettings {
  std::string authorization, key{}, certificate{};
  int max_clients = 0;
};

/// What transport.h asks of gRPC; see base/modules.h.
struct GrpcCalls {
  static constexpr const char* module_name = "grpc";

  std::unique_ptr<Stream> (*open_client)(const ClientSettings& settings);
  std::shared_ptr<void> (*start_server)(Address& address, const ServerSettings& settings,
                                        std::function<RequestHandler()> make_handler);
};

}  // namespace octavo::worker
