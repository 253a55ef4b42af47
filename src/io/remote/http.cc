#include "io/remote/http.h"

#include <memory>
#include <mutex>
#include <vector>

#include "base/environment.h"
#include "base/fail.h"
#include "base/modules.h"
#include "io/loopback.h"
#include "io/remote/libcurl.h"
#include "io/remote/retry_policy.h"

namespace octavo::remote {
namespace {

const Libcurl& libcurl() { return loaded_module<Libcurl>(); }

/// A libcurl handle, on loan. Its connections stay open for the next borrower, on whatever thread.
class Handle {
 public:
  Handle() {
    const std::lock_guard lock(pool().mutex);
    if (pool().idle.empty()) {
      curl_ = libcurl().easy_init();
      if (curl_ == nullptr) fail("libcurl cannot start");
      return;
    }
    curl_ = pool().idle.back();
    pool().idle.pop_back();
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    libcurl().easy_reset(curl_);
    const std::lock_guard lock(pool().mutex);
    pool().idle.push_back(curl_);
  }

  CURL* get() const { return curl_; }

  std::string header(const char* name) const {
    curl_header* found = nullptr;
    return libcurl().easy_header(curl_, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
  }

  template <class T>
  T info(CURLINFO what) const {
    T value{};
    libcurl().easy_getinfo(curl_, what, &value);
    return value;
  }

 private:
  struct Pool {
    std::mutex mutex;
    std::vector<CURL*> idle;
  };
  static Pool& pool() {
    static Pool& pool = *new Pool;  // never destroyed: a thread may still be reading at exit
    return pool;
  }

  CURL* curl_;
};

void configure(CURL* curl, const Request& request) {
  constexpr long least_bytes_per_second = 128, most_redirects = 10, buffer_bytes = 256 << 10;
  libcurl().easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  libcurl().easy_setopt(curl, CURLOPT_USERAGENT, "octavo/" OCTAVO_VERSION);
  libcurl().easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  libcurl().easy_setopt(curl, CURLOPT_BUFFERSIZE, buffer_bytes);
  libcurl().easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, static_cast<long>(retry_policy.connect.count()));
  libcurl().easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, least_bytes_per_second);
  libcurl().easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(retry_policy.stall.count()));
  // This binds redirects too, so they never lead from https to http, or to a file.
  libcurl().easy_setopt(curl, CURLOPT_PROTOCOLS_STR,
                        request.url.starts_with("https:") ? "https" : "http,https");
  libcurl().easy_setopt(curl, CURLOPT_FOLLOWLOCATION, static_cast<long>(request.follow_redirects));
  libcurl().easy_setopt(curl, CURLOPT_MAXREDIRS, most_redirects);
  // A libcurl that is installed along with Octavo knows only where the build machine kept its certificates.
  if (const std::string file = environment("SSL_CERT_FILE"); !file.empty())
    libcurl().easy_setopt(curl, CURLOPT_CAINFO, file.c_str());
  if (!request.range.empty()) libcurl().easy_setopt(curl, CURLOPT_RANGE, request.range.c_str());
  // This asks for no encoding, and still has libcurl undo one that comes.
  if (request.decodes) libcurl().easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "identity");
  if (request.token.empty()) return;
  if (!request.url.starts_with("https:")) libcurl().easy_setopt(curl, CURLOPT_NOPROXY, "*");
  libcurl().easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  libcurl().easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request.token.c_str());
}

bool is_lasting(CURLcode code) {
  return code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_URL_MALFORMAT ||
         code == CURLE_TOO_MANY_REDIRECTS || code == CURLE_PEER_FAILED_VERIFICATION ||
         code == CURLE_SSL_CACERT_BADFILE || code == CURLE_BAD_CONTENT_ENCODING;
}

struct Exchange {
  const Request& request;
  const std::function<void(const Response&)>& begin;
  const Sink& body;
  Handle handle{};
  Response response{};
  bool headers_ended = false, began = false, stopped = false;
  std::size_t ignored_bytes = 0;
  std::exception_ptr thrown{};

  void read_headers() {
    response.status = handle.info<long>(CURLINFO_RESPONSE_CODE);
    response.content_length = handle.info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T);
    response.retry_after = std::chrono::seconds(handle.info<curl_off_t>(CURLINFO_RETRY_AFTER));
    response.content_range = handle.header("Content-Range");
    const std::string encoding = handle.header("Content-Encoding");
    response.is_decoded = request.decodes && !encoding.empty() && encoding != "identity";
    for (const char* name : {"x-goog-generation", "ETag", "Last-Modified"}) {
      if (response.version.empty()) response.version = handle.header(name);
    }
    began = true;
    if (response.has_content()) begin(response);
  }

  static std::size_t note_header(char* line, std::size_t, std::size_t count, void* context) {
    static_cast<Exchange*>(context)->headers_ended = count > 0 && (line[0] == '\r' || line[0] == '\n');
    return count;
  }

  static std::size_t receive(char* bytes, std::size_t, std::size_t count, void* context) {
    constexpr std::size_t most_ignored_bytes = 1 << 16;  // an error page is read only to keep the connection
    Exchange& self = *static_cast<Exchange*>(context);
    try {
      if (!self.began) self.read_headers();
      self.stopped = self.response.has_content() ? !self.body({bytes, count})
                                                 : (self.ignored_bytes += count) > most_ignored_bytes;
    } catch (...) {
      self.thrown = std::current_exception();  // it must not unwind through libcurl
      self.stopped = true;
    }
    return self.stopped ? 0 : count;
  }
};

}  // namespace

Response http_get(const Request& request, const std::function<void(const Response&)>& begin,
                  const Sink& body) {
  char detail[CURL_ERROR_SIZE] = "";
  Exchange exchange{request, begin, body};
  CURL* curl = exchange.handle.get();
  configure(curl, request);
  libcurl().easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
  libcurl().easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Exchange::receive);
  libcurl().easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  libcurl().easy_setopt(curl, CURLOPT_HEADERFUNCTION, &Exchange::note_header);
  libcurl().easy_setopt(curl, CURLOPT_HEADERDATA, &exchange);
  const CURLcode code = libcurl().easy_perform(curl);
  if (exchange.thrown) std::rethrow_exception(exchange.thrown);
  if (code != CURLE_OK && !exchange.stopped) {
    exchange.response.failure = detail[0] != '\0' ? detail : libcurl().easy_strerror(code);
    exchange.response.failure_is_lasting = is_lasting(code);
  } else if (!exchange.began && !exchange.headers_ended) {
    exchange.response.failure = "the headers were cut short";  // libcurl takes that for an empty file
  } else if (!exchange.began) {
    exchange.read_headers();
  }
  return exchange.response;
}

bool keeps_secrets(const std::string& url) {
  if (url.starts_with("https:")) return true;
  const std::unique_ptr<CURLU, decltype(Libcurl::url_cleanup)> parsed(libcurl().url(), libcurl().url_cleanup);
  char* found = nullptr;
  if (libcurl().url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      libcurl().url_get(parsed.get(), CURLUPART_HOST, &found, 0) != CURLUE_OK)
    return false;
  const std::unique_ptr<char, decltype(Libcurl::free)> owner(found, libcurl().free);
  return is_loopback_host(found);
}

std::string url_escaped(std::string_view text) {
  if (text.empty()) return "";
  const std::unique_ptr<char, decltype(Libcurl::free)> escaped(
      libcurl().easy_escape(nullptr, text.data(), static_cast<int>(text.size())), libcurl().free);
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

}  // namespace octavo::remote
