# NAME_fuzz.cc is a libFuzzer target when scripts/fuzz builds it. In every other build it becomes
# the test fuzz.NAME, which replays corpus/NAME.
if(KUBEFRONT_SANITIZE MATCHES "fuzzer-no-link")
  add_library(fuzz_main INTERFACE)
  target_link_options(fuzz_main INTERFACE -fsanitize=fuzzer)
else()
  add_library(fuzz_main STATIC fuzz/replay.cc)
endif()

function(kubefront_fuzzer name layer)
  add_executable(${name}_fuzz fuzz/${name}_fuzz.cc)
  target_link_libraries(${name}_fuzz PRIVATE kubefront_${layer} fuzz_main)
  add_test(NAME fuzz.${name} COMMAND ${name}_fuzz ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus/${name})
  set_tests_properties(fuzz.${name} PROPERTIES LABELS "unit;fuzz" TIMEOUT 300)
endfunction()

kubefront_fuzzer(request kube)
kubefront_fuzzer(watch_json kube)
kubefront_fuzzer(watch_protobuf kube)
kubefront_fuzzer(config config)
kubefront_fuzzer(proxy_header net)
kubefront_fuzzer(kubeadm certs)
kubefront_fuzzer(kubeconfig client)
kubefront_fuzzer(identity tls)
