// What the admin port answers, and what the console's modules pass each other.

interface Link {
  name: string;
  state: string;
  protocol: string;
  domain: string;
  error: string;
  last_error: string;
  notices: string[];
  pending_removals: string[];
  backlog: number;
  lag: number | null;
}

interface Route {
  name: string;
  mapping: string;
  from: string;
  to: string;
  topic: string;
  note: string;
  paused: boolean;
  configured: boolean;
  depth: number;
  bytes: number;
  delivered: number;
  dead_lettered: number;
  rate: number;
  oldest_age_seconds: number | null;
  delivered_seconds_ago: number | null;
  dead_lettered_seconds_ago: number | null;
  history_since: string | null;
}

interface Status {
  gateway: string;
  ready: boolean;
  uptime_seconds: number;
  clients: number;
  store_bytes: number;
  history_bytes: number;
  store_full: boolean;
  store_warning: string;
  store_error: string;
  reload_refused: boolean;
  links: Link[];
  routes: Route[];
  queues: {name: string; depth: number; oldest_age_seconds: number | null}[];
  counters: {received: number; delivered: number; queued: number; dead_lettered: number; dropped: Record<string, number>};
}

/** A text that is not UTF-8 comes as NAME_base64. */
type Fields = Record<string, any>;

interface Message extends Fields {
  sequence: number;
  priority: number;
  time: string;
  properties: Fields[];
}

interface TopicPage {
  subscriptions: number;
  levels: {level: string; subscriptions: number; has_levels: boolean}[];
  entries: Fields[];
  next_level: string | null;
  next_entry: string | null;
}

type Tone = 'good' | 'idle' | 'paused' | 'warning' | 'bad';

interface Health {
  tone: Tone;
  word: string;
}

/** A link, the links that share a `domain`, or the bus. */
interface Domain {
  id: string;
  name: string;
  detail: string;
  health: Health;
}

/** Every route from one domain to another. */
interface Flow {
  from: Domain;
  to: Domain;
  routes: Route[];
  rate: number;
  depth: number;
  health: Health;
}

interface Sample {
  at: number;
  /** Whether it comes after an outage or a restart. */
  afterGap: boolean;
  received: number;
  delivered: number;
  queued: number;
  deadLetters: number;
  /** These leave out what is zero. Depths are of routes and queues, whose names cannot clash. */
  rates: Map<string, number>;
  depths: Map<string, number>;
}

type Child = Node | string | number | false | null | undefined | Child[];
type Query = Record<string, string | number | boolean | string[] | null | undefined>;

interface View {
  element: HTMLElement;
  update(status: Status): void;
  /** Stops what the view still has under way. */
  close?(): void;
}
