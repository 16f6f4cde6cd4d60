# Kernels run together on the card. Each deadlock is reported, and the card still works after it.
# Both examples agree with the interpreter.
# NEEDS: cuda
# RUN: krun ../interp/dataflow.nzsl --device cuda --dataflow --launch Ping --launch Pong --message-format short
# RUN: krun ../interp/dataflow.nzsl --device cuda --dataflow --launch Poll --message-format short
# RUN: krun ../interp/dataflow.nzsl --device cuda --dataflow --launch Sum:3 --launch Count:30 --bind total=0 --bind turns=10 --show total
# RUN: krun $CHECKOUT/testsuite/bench/pipes/stream.nzsl --device cuda --dataflow --launch Produce:32 --launch Consume:32 --bind count=100000000 --bind seen=zeros:3125000 --bind 'tally=[0,0]' --show tally
# RUN: bash examples.sh %t cuda
# RUN: for device in cpu cuda; do krun $CHECKOUT/pipelines/examples/signal_filter.nzsl --device $device --dataflow --bind "Samples=[$(seq 0 8999 | awk '{ print 3 + int($1 / 20) % 2 }' | paste -sd,)]" --bind count=9000 -D Decimation=1 --show Filtered | tr -d '[]' | tr , '\n' > %t/$device; done; paste %t/cpu %t/cuda | awk '($1 - $2) ^ 2 < 1e-8 { agree++ } END { print agree, "of", NR }'
