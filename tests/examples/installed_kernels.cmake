# Installs the libraries, moves the installation, and builds and runs examples/kernels against it.
set(work ${BUILD}/installed_kernels)
file(REMOVE_RECURSE ${work})

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(expect program pattern)
  execute_process(COMMAND ${work}/example/${program} OUTPUT_VARIABLE printed COMMAND_ERROR_IS_FATAL ANY)
  if(NOT printed MATCHES "${pattern}")
    message(FATAL_ERROR "${program} printed: ${printed}")
  endif()
endfunction()

run(${CMAKE_COMMAND} --install ${BUILD} --component libraries --prefix ${work}/first)
file(RENAME ${work}/first ${work}/prefix)
file(GLOB names RELATIVE ${work}/prefix/include ${work}/prefix/include/*)
if(NOT names STREQUAL "monitor")
  message(FATAL_ERROR "the include folder holds more than monitor/: ${names}")
endif()

run(${CMAKE_COMMAND} -S ${SOURCE}/examples/kernels -B ${work}/example -G ${GENERATOR}
    -DCMAKE_PREFIX_PATH=${work}/prefix -DCMAKE_C_COMPILER=${C} -DCMAKE_CXX_COMPILER=${CXX}
    -DCMAKE_CUDA_COMPILER=${CUDA} -DCMAKE_CUDA_ARCHITECTURES=75)
run(${CMAKE_COMMAND} --build ${work}/example)
expect(kernels-on-host "^mean 2999.5, argmax 7999, median from 2816 to 3072\n$")
expect(kernels-from-c "^from 256 to 448, and 1 NaN\n$")
if(CUDA)
  expect(kernels-on-gpu "^(no GPU|non-finite 0, norm 512)\n$")
endif()
file(REMOVE_RECURSE ${work})
