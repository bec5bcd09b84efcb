// The latest changes of one key.

import { readChanges } from './api.js';

const maxKept = 20;
// A feed can be read only from its oldest change, and a busy key has more than a page should fetch. Past this many
// characters in one reading, the page skips to the present.
const maxReadLength = 8 << 20;

export class RecentChanges {
  // changes are newest first. skipped is set if some came between them and the oldest that the space keeps.
  changes = [];
  skipped = false;
  from = 'oldest';

  constructor(key) {
    this.key = key;
  }

  // refresh reads what has happened since it was last called.
  async refresh(signal) {
    let [unconfirmed, length] = [[], 0];
    try {
      for await (const event of readChanges(this.key, this.from, signal)) {
        if (!event.name) unconfirmed = [event.data, ...unconfirmed].slice(0, maxKept);
        if (event.id) {
          // Changes after the last ID would come again if the stream broke.
          this.changes = [...unconfirmed, ...this.changes].slice(0, maxKept);
          [unconfirmed, this.from] = [[], event.id];
        }
        length += event.length;
        if (length > maxReadLength) {
          Object.assign(this, { changes: [], skipped: true, from: 'now' });
          return;
        }
      }
    } catch (error) {
      if (['cursor_too_old', 'other_history'].includes(error.code)) Object.assign(this, { changes: [], skipped: false, from: 'oldest' });
      throw error;
    }
  }
}
