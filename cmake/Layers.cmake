# One library per folder. A folder includes only the layers that its row names (and theirs), so
# includes point up this table and never down.
function(kubefront_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LAYERS;LIBRARIES")
  get_filename_component(name ${folder} NAME)
  list(TRANSFORM arg_LAYERS PREPEND kubefront_)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cc)
  add_library(kubefront_${name} STATIC ${sources})
  target_include_directories(kubefront_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(kubefront_${name} PUBLIC ${arg_LAYERS} ${arg_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY KUBEFRONT_FOLDERS ${folder})
endfunction()

configure_file(cmake/version.h.in generated/version.h)
include_directories(${PROJECT_BINARY_DIR}/generated)

set(json nlohmann_json::nlohmann_json)
kubefront_layer(files                                        LIBRARIES fmt::fmt yaml-cpp::yaml-cpp)
kubefront_layer(tls              LAYERS files                LIBRARIES OpenSSL::SSL)
kubefront_layer(certs            LAYERS tls                  LIBRARIES ${json})
kubefront_layer(proxy/base                                   LIBRARIES fmt::fmt Threads::Threads Boost::headers)
kubefront_layer(proxy/net        LAYERS base tls             LIBRARIES PkgConfig::libevent)
kubefront_layer(proxy/http       LAYERS net                  LIBRARIES PkgConfig::nghttp2)
kubefront_layer(proxy/kube       LAYERS base                 LIBRARIES ${json})
kubefront_layer(proxy/config     LAYERS base tls)
kubefront_layer(proxy/process    LAYERS base files)

# The data path, which the workers run. None of it can reach `client` and its kubeconfig reader.
kubefront_layer(proxy/request    LAYERS http kube config)
kubefront_layer(proxy/upstream   LAYERS http kube config)
kubefront_layer(proxy/route      LAYERS request upstream)
kubefront_layer(proxy/observe    LAYERS request upstream)
kubefront_layer(proxy/admit      LAYERS route)
kubefront_layer(proxy/exchange   LAYERS route)
kubefront_layer(proxy/watch      LAYERS exchange             LIBRARIES ZLIB::ZLIB)
kubefront_layer(proxy/pipeline   LAYERS admit watch observe)
kubefront_layer(proxy/server     LAYERS pipeline process)

# The main thread and its helpers.
kubefront_layer(proxy/client     LAYERS http kube process)
kubefront_layer(proxy/discovery  LAYERS client config)
kubefront_layer(proxy/trust      LAYERS client config)
kubefront_layer(proxy/renewal    LAYERS certs discovery trust)
kubefront_layer(proxy/health     LAYERS upstream)
kubefront_layer(proxy/pods       LAYERS request discovery)
kubefront_layer(proxy/cluster    LAYERS route health pods trust)
kubefront_layer(proxy/peers      LAYERS discovery)
kubefront_layer(proxy/admin      LAYERS admit observe cluster peers renewal)
kubefront_layer(proxy/supervisor LAYERS server admin)

# A process of its own, which hands connections to the instances of several clusters.
kubefront_layer(proxy/router     LAYERS supervisor)

kubefront_layer(commands/adopt   LAYERS pods)
kubefront_layer(commands/doctor  LAYERS adopt certs admin)
kubefront_layer(commands/signer  LAYERS renewal)
kubefront_layer(commands/setup   LAYERS signer adopt)
kubefront_layer(commands/cli     LAYERS router doctor setup LIBRARIES CLI11::CLI11)
