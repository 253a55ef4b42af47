find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
find_package(CURL REQUIRED)
find_package(dnnl CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(GIF REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(JPEG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(FARMHASH_LIBRARY farmhash REQUIRED)
find_path(SIPHASH_INCLUDE_DIR highwayhash/sip_hash.h REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
pkg_check_modules(highway REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(re2 REQUIRED re2)  # its libraries alone, since its flags name an older C++
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
include(${CMAKE_CURRENT_LIST_DIR}/hdf5.cmake)

set(octavo_dependencies
  OpenMP::OpenMP_CXX DNNL::dnnl fmt::fmt octavo_hdf5 nlohmann_json::nlohmann_json ZLIB::ZLIB
  PkgConfig::highway PkgConfig::libzip JPEG::JPEG OpenSSL::Crypto PNG::PNG PkgConfig::isal
  GIF::GIF PkgConfig::utf8proc ${CSV_LIBRARY} ${FARMHASH_LIBRARY} ${re2_LINK_LIBRARIES} ${CMAKE_DL_LIBS})
set(octavo_dependency_headers ${CSV_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR} ${SIPHASH_INCLUDE_DIR})
