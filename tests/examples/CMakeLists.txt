# Each example runs at a small size. Then the TPU compiler gets the model that it saved, as a loop of steps.

function(add_example_test name)
  add_test(NAME example_${name} COMMAND ${name} --epochs 1 ${ARGN})
  add_test(NAME tpu_${name}
           COMMAND octavo_command compile ${name}.keras --target v5e-8 --batch-size 64 --steps-per-execution 4)
  set_tests_properties(example_${name} PROPERTIES FIXTURES_SETUP ${name})
  set_tests_properties(tpu_${name} PROPERTIES FIXTURES_REQUIRED ${name} LABELS tpu)
  set_tests_properties(example_${name} tpu_${name} PROPERTIES ENVIRONMENT OCTAVO_CACHE_DIR=off)
endfunction()

foreach(name imdb_lstm mnist_mlp fashion_cnn mnist_cnn demo)
  add_example_test(${name} --device cpu --rows 20)
endforeach()
add_example_test(recommender --device cpu --replicas 2 --rows 3000)
add_example_test(tpu_guide --device xla-cpu --replicas 8 --rows 1000)

# A toy language in which the adjective changes sides. The held-out sentences are new combinations.
set(pairs "")
foreach(noun "cat|gato" "dog|perro" "bird|pájaro" "horse|caballo" "bear|oso" "wolf|lobo" "duck|pato")
  foreach(adjective "red|rojo" "white|blanco" "black|negro" "old|viejo" "small|pequeño" "tall|alto")
    foreach(verb "runs|corre" "eats|come" "sleeps|duerme")
      string(REGEX REPLACE "(.*)\\|(.*) (.*)\\|(.*) (.*)\\|(.*)" "The \\3 \\1 \\5.\tEl \\2 \\4 \\6.\n" pair
             "${noun} ${adjective} ${verb}")
      string(APPEND pairs "${pair}")
    endforeach()
  endforeach()
endforeach()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/pairs.tsv "${pairs}")
add_test(NAME example_translate COMMAND translate --data pairs.tsv --device cpu --epochs 40)
set_tests_properties(example_translate PROPERTIES PASS_REGULAR_EXPRESSION "accuracy 100.0%.*-> +el [a-z]+ [a-z]+ [a-z]+ [.]")

add_dependencies(examples_test serve)
target_compile_definitions(examples_test PRIVATE OCTAVO_SERVE="$<TARGET_FILE:serve>")
