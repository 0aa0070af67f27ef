protocol_sources = files(
  'protocol.c',
)
inject_sources = files(
  'inject/capture.c',
  'inject/channel.c',
  'inject/copies.c',
  'inject/cupti_library.c',
  'inject/effects.c',
  'inject/facts.c',
  'inject/graphs.c',
  'inject/images.c',
  'inject/inject.c',
  'inject/kernels.c',
  'inject/mapped.c',
  'inject/payloads.c',
  'inject/peek.c',
  'inject/python.c',
  'inject/stacks.c',
  'inject/subscriber.c',
)
collector_sources = files(
  'collector/assembler.c',
  'collector/client.c',
  'collector/collector.c',
  'collector/decode.c',
  'collector/frames.c',
  'collector/lifetimes.c',
  'collector/location.c',
  'collector/program.c',
  'collector/recording.c',
  'collector/symbols.c',
)
