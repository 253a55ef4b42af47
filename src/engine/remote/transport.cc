#include "engine/remote/transport.h"

#include <algorithm>

#include "base/environment.h"
#include "base/fail.h"
#include "base/modules.h"
#include "engine/remote/grpc_calls.h"
#include "engine/remote/token.h"
#include "io/files.h"

namespace octavo::worker {
namespace {

std::string read_pem(const std::filesystem::path& path) {
  return concerning(path.string(), [&] {
    std::string text = read_file_start(path, 1 << 20);
    if (text.find("-----BEGIN") == std::string::npos) refuse("it is not a PEM file");
    return text;
  });
}

std::string authorization(const std::string& token) {
  if (!std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; }))
    refuse("a worker's token may hold only visible ASCII characters");
  return "Bearer " + token;
}

}  // namespace

std::unique_ptr<Stream> open_stream(const Address& address) {
  const std::string token = find_token(address), trusted = environment("OCTAVO_WORKER_CA");
  ClientSettings settings{.address = address.text(),
                          .in_the_clear = address.is_loopback() && trusted.empty()};
  if (!trusted.empty())
    settings.trusted_certificates = concerning("OCTAVO_WORKER_CA", [&] { return read_pem(trusted); });
  if (!token.empty()) settings.authorization = authorization(token);
  return loaded_module<GrpcCalls>().open_client(settings);
}

std::shared_ptr<void> listen(Address& address, const WorkerOptions& options,
                             std::function<RequestHandler()> make_handler) {
  ServerSettings settings{.authorization = authorization(options.token), .max_clients = options.max_clients};
  if (!options.tls_certificate.empty()) {
    settings.key = read_pem(options.tls_key);
    settings.certificate = read_pem(options.tls_certificate);
  }
  return loaded_module<GrpcCalls>().start_server(address, settings, std::move(make_handler));
}

}  // namespace octavo::worker
