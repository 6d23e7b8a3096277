// Generated from /openapi.json by `clients/with-server python3 clients/generate.py`. Do not edit.

export type Me = {
  acting_agent?: string;
  active: boolean;
  agent?: boolean;
  classification: "public" | "internal" | "confidential" | "privileged";
  compartments: Array<string>;
  id: string;
  keys: Array<string>;
  name: string;
  roles: Array<"admin" | "loader" | "reviewer" | "grantor" | "broker">;
  tenant: string;
};

export type ChatError = {
  code: string;
  message: string;
};

export type Problem = {
  code: string;
  detail: string;
  error?: ChatError;
  field?: string;
  status: number;
  title: string;
  type: string;
};

export type TokenRequest = {
  agent?: string;
  person: string;
  ttl_seconds?: number | null;
};

export type BrokeredToken = {
  expires_at: string;
  token: string;
};

export type WarrantValue = string | number;

export type WarrantBound = {
  max?: number | null;
  min?: number | null;
  one_of?: Array<WarrantValue>;
};

export type Warrant = {
  actions: Array<string>;
  confirm_before?: Array<string>;
  confirmers?: Array<string>;
  holder: string;
  revoked_at?: string | null;
  scope?: Record<string, WarrantBound>;
  valid_from?: string | null;
  valid_until?: string | null;
};

export type UseClaim = {
  acquired_at?: string | null;
  attribute?: string;
  basis?: "consent" | "contract" | "law" | "policy" | "none" | "unknown";
  channel?: "user" | "tool" | "sensor" | "model" | "import" | "unknown";
  collection_purpose?: string;
  disclose_to?: Array<string>;
  grant_id?: string;
  hint?: Warrant;
  kind?: "preference" | "assertion" | "observation" | "inference" | "instruction" | "delegation" | "unknown";
  modes?: Array<"personalise" | "quote_attributed" | "hypothesise" | "verify" | "use_as_fact" | "deny">;
  origin?: string;
  purposes?: Array<string>;
  sensitivity?: "ordinary" | "confidential" | "special" | "unknown";
  subject?: string;
  supersedes?: string;
  valid_from?: string | null;
  valid_until?: string | null;
  value?: string | number | boolean;
};

export type Label = {
  classification?: "public" | "internal" | "confidential" | "privileged";
  compartment?: string | null;
  owners?: Array<string>;
};

export type NewItem = {
  claim?: UseClaim;
  derived_from?: Array<string>;
  external_id?: string;
  label?: Label;
  text: string;
  title?: string;
  url?: string;
};

export type Notice = {
  count: number;
  kind: "multiple_compartments";
};

export type Reason = {
  code: string;
  detail: string;
};

export type Added = {
  id?: string;
  label?: Label;
  notice?: Notice;
  quarantine_reasons?: Array<Reason>;
  quarantined?: boolean;
  unchanged?: boolean;
  vectors_pending?: number;
};

export type Batch = {
  defer_vectors?: boolean;
  items: Array<NewItem>;
};

export type BatchResult = {
  error?: Problem;
  id?: string;
  label?: Label;
  notice?: Notice;
  quarantine_reasons?: Array<Reason>;
  quarantined?: boolean;
  unchanged?: boolean;
  vectors_pending?: number;
};

export type BatchResults = {
  items: Array<BatchResult>;
};

export type Attached = {
  id: string;
  name: string;
  parent: string;
};

export type ExtractWarning = {
  attachment?: string;
  code: string;
  detail: string;
  pages?: Array<number>;
  reason?: string;
};

export type File = {
  attachments: Array<Attached>;
  format: string;
  sha256?: string;
  size: number;
  warnings: Array<ExtractWarning>;
};

export type Item = {
  author: string;
  claim?: UseClaim;
  confirmed_at?: string | null;
  created_at: string;
  derived_from?: Array<string>;
  external_id?: string;
  file?: File;
  id: string;
  kind: "document" | "note" | "turn";
  label: Label;
  notice: Notice | null;
  parent?: string;
  quarantine_reasons?: Array<Reason>;
  quarantined?: boolean;
  superseded?: boolean;
  text: string;
  title: string;
  url: string;
};

export type AddedFile = {
  attachments: Array<Attached>;
  format: string;
  id?: string;
  label?: Label;
  notice?: Notice;
  quarantine_reasons?: Array<Reason>;
  quarantined?: boolean;
  sha256?: string;
  size: number;
  unchanged?: boolean;
  vectors_pending?: number;
  warnings: Array<ExtractWarning>;
};

export type Use = {
  action?: string;
  as_of?: string | null;
  attribute?: string;
  consequence?: "low" | "material" | "high";
  disclose_to?: string;
  mode?: "personalise" | "quote_attributed" | "hypothesise" | "verify" | "use_as_fact" | "deny";
  purpose?: string;
  subject?: string;
  value?: string | number | boolean;
};

export type Query = {
  audience?: string;
  compartment?: string | null;
  conversation_id?: string;
  kinds?: Array<"document" | "note" | "turn">;
  limit?: number | null;
  mode?: "hybrid" | "keyword" | "vector";
  query: string;
  use?: Use;
  vector?: Array<number>;
};

export type UseDecision = {
  allowed: Array<"personalise" | "quote_attributed" | "hypothesise" | "verify" | "use_as_fact" | "deny">;
  expires_at: string | null;
  mode: "personalise" | "quote_attributed" | "hypothesise" | "verify" | "use_as_fact" | "deny";
  obligations: Array<"attribute" | "verify" | "readback" | "minimise">;
  policy_version: number;
  reasons: Array<Reason>;
};

export type Result = {
  item_id: string;
  kind: "document" | "note" | "turn";
  label: Label;
  page: number | null;
  paragraph?: string;
  passage_id: string;
  score: number;
  text: string;
  title: string;
  url: string;
  use: UseDecision;
};

export type Results = {
  conversation_id: string;
  mode: "hybrid" | "keyword" | "vector";
  receipt_id?: string;
  results: Array<Result>;
  value_salt?: string;
};

export type NewConversation = {
  audience?: string;
  fork_from?: string;
  label?: Label;
  shared?: boolean;
};

export type Conversation = {
  asker: string;
  audience?: string;
  created_at: string;
  fork_from?: string;
  id: string;
  label?: Label;
  shared: boolean;
  title?: string;
};

export type Sharing = {
  shared: boolean | null;
};

export type Citation = {
  item_id: string;
  number: number;
  page: number | null;
  paragraph?: string;
  passage_id: string;
};

export type TurnSource = {
  cited: boolean;
  id: string;
  mode?: string;
  title: string;
};

export type Turn = {
  answer?: string;
  citations?: Array<Citation>;
  conversation_id?: string;
  created_at: string;
  id: string;
  interrupted?: boolean;
  label?: Label;
  model?: string;
  notice?: Notice | null;
  question?: string;
  quotations?: boolean;
  sources?: Array<TurnSource>;
  status: "stored" | "withheld";
};

export type Transcript = {
  asker: string;
  audience?: string;
  created_at: string;
  fork_from?: string;
  id: string;
  label?: Label;
  next_cursor: string | null;
  shared: boolean;
  title?: string;
  turns: Array<Turn>;
};

export type NewTurn = {
  answer?: string;
  cited?: Array<string>;
  label?: Label;
  question: string;
  sources?: Array<string>;
};

export type TurnIDs = {
  ids: Array<string>;
};

export type Ask = {
  audience?: string;
  compartment?: string | null;
  conversation_id?: string;
  label?: Label;
  limit?: number | null;
  question: string;
  use?: Use;
};

export type Uses = {
  items: Array<string>;
  use: Use | null;
};

export type Decision = {
  allowed: Array<"personalise" | "quote_attributed" | "hypothesise" | "verify" | "use_as_fact" | "deny">;
  expires_at: string | null;
  item_id: string;
  mode: "personalise" | "quote_attributed" | "hypothesise" | "verify" | "use_as_fact" | "deny";
  obligations: Array<"attribute" | "verify" | "readback" | "minimise">;
  policy_version: number;
  reasons: Array<Reason>;
};

export type Decisions = {
  decisions: Array<Decision>;
  receipt: string;
  receipt_id: string;
  value_salt?: string;
};

export type GrantsRequest = {
  action: string;
  confirmation?: string;
  fields?: Record<string, WarrantValue>;
  items?: Array<string>;
  premises?: Array<string>;
};

export type GrantsStep = {
  act?: string;
  at: string;
  by: string;
  fields?: Record<string, WarrantValue>;
  matches?: boolean | null;
  reference?: string;
  status?: string;
};

export type GrantsAct = {
  action: string;
  at: string;
  confirmation?: GrantsStep;
  confirmers?: Array<string>;
  confirms?: string;
  decision: "allow" | "confirm" | "deny";
  fields: Record<string, WarrantValue>;
  for?: string;
  grant_id?: string;
  holder: string;
  id: string;
  items: Array<string>;
  outcome?: GrantsStep;
  premises: Array<string>;
  readback?: GrantsStep;
  reasons: Array<Reason>;
  receipt: string;
  relied_on: Array<string>;
  roots: Array<string>;
  tenant: string;
  used?: GrantsStep;
};

export type NewFile = {
  name?: string;
  compartment?: string;
  classification?: "public" | "internal" | "confidential" | "privileged";
  owner?: Array<string>;
  external_id?: string;
  defer_vectors?: boolean;
};

export type ItemFilter = {
  limit?: number;
  compartment?: string;
};

export type Withdrawal = {
  keep_derived?: boolean;
  reason?: string;
};
