#include "base/modules.h"
#include "io/remote/libcurl.h"

const void* octavo_module() {
  static const octavo::remote::Libcurl functions{.easy_escape = curl_easy_escape,
                                                 .easy_getinfo = curl_easy_getinfo,
                                                 .easy_header = curl_easy_header,
                                                 .easy_init = curl_easy_init,
                                                 .easy_perform = curl_easy_perform,
                                                 .easy_reset = curl_easy_reset,
                                                 .easy_setopt = curl_easy_setopt,
                                                 .easy_strerror = curl_easy_strerror,
                                                 .free = curl_free,
                                                 .url = curl_url,
                                                 .url_cleanup = curl_url_cleanup,
                                                 .url_get = curl_url_get,
                                                 .url_set = curl_url_set};
  return &functions;
}
