// Package feed makes the decisions of a reader of the change feed. Like package route, whose calls it uses, it does no
// I/O, so a client, machinetest and the simulator all run this code.
//
// A Reader first surveys the shards, one after another, to learn where their changes start and end. It then has one lane for
// each shard, with one ask out at a time. A page that comes back waits in its lane until the caller wants more.
//
// What always holds:
//
//   - The cursor moves only when a page is given to the caller, and by just that page.
//   - An ask changes nothing, so any may be given up or sent again.
//   - The pages that are out or waiting take a bounded amount of memory, however many shards there are.
package feed
