// Measures a binary heap of records, as the queue of a simulation in which each event schedules another.
"use strict";
let seed = 42;
function random() { // seed * 16807 % 2147483647 by Schrage's method, which stays in 32-bit integers
  const high = (seed / 127773) | 0;
  const x = 16807 * (seed - high * 127773) - 2836 * high;
  return seed = x + ((x >> 31) & 2147483647);
}

function push(heap, event) {
  let i = heap.length;
  heap.push(event);
  while (i > 0) {
    const parent = (i - 1) >> 1;
    if (heap[parent].time <= event.time) break;
    heap[i] = heap[parent];
    i = parent;
  }
  heap[i] = event;
}

function takeFirst(heap) {
  const first = heap[0], last = heap.pop(), count = heap.length;
  if (count === 0) return first;
  let i = 0;
  while (2 * i + 1 < count) {
    let child = 2 * i + 1;
    if (child + 1 < count && heap[child + 1].time < heap[child].time) child++;
    if (last.time <= heap[child].time) break;
    heap[i] = heap[child];
    i = child;
  }
  heap[i] = last;
  return first;
}

function main(events) {
  const queue = [];
  for (let id = 0; id < 5000; id++) push(queue, { time: random() / 2147483647, source: id });
  let checksum = 0;
  for (let n = 0; n < events; n++) {
    const event = takeFirst(queue);
    checksum = (checksum * 31 + event.source) % 16777213;
    push(queue, { time: event.time + random() / 2147483647, source: event.source });
  }
  console.log(`${checksum} ${queue[0].time.toFixed(6)}`);
}
main(parseInt(process.argv[2], 10));
