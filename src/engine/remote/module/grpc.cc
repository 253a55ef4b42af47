// All that needs gRPC.

#include <grpcpp/grpcpp.h>
#include <openssl/crypto.h>

#include <optional>
#include <semaphore>

#include "base/fail.h"
#include "base/modules.h"
#include "engine/remote/grpc_calls.h"
#include "engine/remote/wire.h"
#include "worker.grpc.pb.h"

namespace octavo::worker {
namespace {

/// gRPC's own thread answers pings, so a long step or compilation does not look like a dead peer.
const std::vector<std::pair<const char*, int>> shared_settings{
    {GRPC_ARG_KEEPALIVE_TIME_MS, 2000},
    {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 5000},
    {"grpc.http2.ping_timeout_ms", 5000},
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
    {GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5000},  // it is also how long connecting may take
    {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, most_message_bytes},
    {GRPC_ARG_ALLOW_REUSEPORT, 0},
    {GRPC_ARG_ENABLE_HTTP_PROXY, 0},
    {GRPC_ARG_ENABLE_RETRIES, 0},
    {GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1},
    {GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1}};

class ClientStream final : public Stream {
 public:
  explicit ClientStream(const ClientSettings& settings) {
    grpc::SslCredentialsOptions tls;
    tls.pem_root_certs = settings.trusted_certificates;
    if (!settings.authorization.empty()) context_.AddMetadata("authorization", settings.authorization);
    grpc::ChannelArguments arguments;
    for (const auto& [name, value] : shared_settings) arguments.SetInt(name, value);
    stub_ = v1::Worker::NewStub(grpc::CreateCustomChannel(
        "dns:///" + settings.address,
        settings.in_the_clear ? grpc::InsecureChannelCredentials() : grpc::SslCredentials(tls), arguments));
    stream_ = stub_->Attach(&context_);
  }

  bool write(const v1::Request& request) override { return stream_->Write(request); }
  bool read(v1::Reply& reply) override {
    const bool is_read = stream_->Read(&reply);
    has_answered_ = has_answered_ || is_read;
    return is_read;
  }

  void explain_end() override {
    if (!status_) status_ = stream_->Finish();
    const std::string reason = status_->error_message();
    if (has_answered_) fail("the connection was lost ({})", reason);
    switch (status_->error_code()) {
      case grpc::UNAUTHENTICATED:
        refuse(
            "it refused the token; set OCTAVO_WORKER_TOKEN to the worker's, whose file it names as it "
            "starts");
      case grpc::UNIMPLEMENTED:
        refuse("what answers there is not `octavo worker`");
      case grpc::RESOURCE_EXHAUSTED:
        fail("{}", reason);
      default:
        fail(
            "it cannot be reached; is `octavo worker` running there, and if it uses TLS, does "
            "OCTAVO_WORKER_CA name its certificate? ({})",
            reason);
    }
  }

 private:
  grpc::ClientContext context_;
  std::unique_ptr<v1::Worker::Stub> stub_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::Request, v1::Reply>> stream_;
  std::optional<grpc::Status> status_;
  bool has_answered_ = false;
};

class Service final : public v1::Worker::Service {
 public:
  Service(const ServerSettings& settings, std::function<RequestHandler()> make_handler)
      : expected_(settings.authorization),
        make_handler_(std::move(make_handler)),
        seats_(settings.max_clients) {}
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service() override {
    if (server) server->Shutdown(std::chrono::system_clock::now());
    server.reset();
  }

  grpc::Status Attach(grpc::ServerContext* context,
                      grpc::ServerReaderWriter<v1::Reply, v1::Request>* stream) override {
    if (!is_authorized(*context)) return {grpc::UNAUTHENTICATED, "wrong token"};
    // A client that has just gone may not have been noticed yet.
    if (!seats_.try_acquire_for(std::chrono::seconds(1)))
      return {grpc::RESOURCE_EXHAUSTED, "it has as many clients as it allows (--max-clients)"};
    converse(*stream);
    seats_.release();
    return grpc::Status::OK;
  }

  std::unique_ptr<grpc::Server> server;

 private:
  bool is_authorized(const grpc::ServerContext& context) const {
    const auto found = context.client_metadata().find("authorization");
    return found != context.client_metadata().end() && found->second.size() == expected_.size() &&
           CRYPTO_memcmp(found->second.data(), expected_.data(), expected_.size()) == 0;
  }

  void converse(grpc::ServerReaderWriter<v1::Reply, v1::Request>& stream) const {
    const RequestHandler answer = make_handler_();
    v1::Request request;
    while (stream.Read(&request) && stream.Write(answer(request))) request.Clear();
  }

  std::string expected_;
  std::function<RequestHandler()> make_handler_;
  std::counting_semaphore<> seats_;
};

std::unique_ptr<Stream> open_client(const ClientSettings& settings) {
  return std::make_unique<ClientStream>(settings);
}

std::shared_ptr<void> start_server(Address& address, const ServerSettings& settings,
                                   std::function<RequestHandler()> make_handler) {
  std::shared_ptr<grpc::ServerCredentials> credentials = grpc::InsecureServerCredentials();
  if (!settings.certificate.empty()) {
    grpc::SslServerCredentialsOptions tls;
    tls.pem_key_cert_pairs = {{settings.key, settings.certificate}};
    credentials = grpc::SslServerCredentials(tls);
  }
  const auto service = std::make_shared<Service>(settings, std::move(make_handler));
  const std::string wanted = address.text();
  grpc::ServerBuilder builder;
  for (const auto& [name, value] : shared_settings) builder.AddChannelArgument(name, value);
  builder.SetMaxReceiveMessageSize(most_message_bytes);
  builder.AddListeningPort(wanted, credentials, &address.port);
  builder.RegisterService(service.get());
  service->server = builder.BuildAndStart();
  if (!service->server) {
    refuse("cannot listen on {}; the port must be free, the address this machine's{}", wanted,
           settings.key.empty() ? "" : ", and the key that of the certificate");
  }
  return service;
}

constexpr GrpcCalls calls{.open_client = open_client, .start_server = start_server};

}  // namespace
}  // namespace octavo::worker

const void* octavo_module() { return &octavo::worker::calls; }
