#pragma once

// How requests and replies travel between a client and a worker.

#include <functional>
#include <memory>

#include "engine/remote/address.h"
#include "octavo/worker.h"
#include "worker.pb.h"

namespace octavo::worker {

/// A client's end. One thread may write while another reads. Both give false once the stream is broken,
/// which a silent peer makes it within seconds.
class Stream {
 public:
  virtual ~Stream() = default;
  virtual bool write(const v1::Request& request) = 0;
  virtual bool read(v1::Reply& reply) = 0;
  /// Throws the reason why `read` failed. No write may be under way.
  [[noreturn]] virtual void explain_end() = 0;
};

/// The certificate to trust comes from the environment.
std::unique_ptr<Stream> open_stream(const Address& address);

using RequestHandler = std::function<v1::Reply(const v1::Request&)>;
/// Listens while the result lives, and makes a handler for each client. A port of 0 is replaced.
std::shared_ptr<void> listen(Address& address, const WorkerOptions& options,
                             std::function<RequestHandler()> make_handler);

}  // namespace octavo::worker
