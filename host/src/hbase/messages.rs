//! The parts of HBase's protobuf messages that we use, with its field numbers.

/// Fields are `NUMBER NAME: TYPE [prost's options]`.
macro_rules! messages {
    ($($name:ident { $($tag:tt $field:ident: $type:ty [$($options:tt)*]),* $(,)? })*) => {$(
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name {
            $(#[prost($($options)*, tag = $tag)] pub $field: $type,)*
        }
    )*};
}

// Connections and calls.
messages! {
    ConnectionHeader {
        1 user: Option<User> [message, optional],
        2 service: String [string],
        3 codec: Option<String> [string, optional],
    }
    User { 1 name: String [string, required] }
    RequestHeader {
        1 call: u32 [uint32, required],
        3 method: String [string],
        4 has_request: bool [bool],
        5 cells: Option<CellBlock> [message, optional],
    }
    CellBlock { 1 length: u32 [uint32] }
    ResponseHeader {
        1 call: u32 [uint32],
        2 exception: Option<Exception> [message, optional],
    }
    Exception {
        1 class: String [string],
        2 trace: Vec<u8> [bytes],
    }
}

// What ZooKeeper and the table `hbase:meta` hold.
messages! {
    ServerNode { 1 server: ServerName [message, required] }
    ServerName {
        1 host: String [string],
        2 port: u32 [uint32],
    }
    RegionInfo {
        3 start: Vec<u8> [bytes],
        4 end: Vec<u8> [bytes],
        5 is_offline: bool [bool],
        6 is_split: bool [bool],
    }
}

// ClientService.
messages! {
    RegionSpecifier {
        1 kind: i32 [int32, required],
        2 name: Vec<u8> [bytes, required],
    }
    ScanRequest {
        1 region: Option<RegionSpecifier> [message, optional],
        2 scan: Option<Scan> [message, optional],
        3 scanner: Option<u64> [uint64, optional],
        4 rows: u32 [uint32],
        5 close: bool [bool],
    }
    Scan {
        1 families: Vec<Family> [message, repeated],
        3 start: Vec<u8> [bytes],
        4 stop: Vec<u8> [bytes],
    }
    Family { 1 name: String [string, required] }
    ScanResponse {
        2 scanner: u64 [uint64],
        5 rows: Vec<Row> [message, repeated],
        8 has_more: bool [bool],
    }
    Row { 1 cells: Vec<Cell> [message, repeated] }
    Cell {
        1 row: Vec<u8> [bytes],
        3 qualifier: Vec<u8> [bytes],
        6 value: Vec<u8> [bytes],
    }
    MultiRequest { 1 regions: Vec<RegionAction> [message, repeated] }
    RegionAction {
        1 region: RegionSpecifier [message, required],
        3 actions: Vec<Action> [message, repeated],
    }
    Action {
        1 index: u32 [uint32, required],
        2 mutation: Mutation [message, required],
    }
    Mutation {
        1 row: bytes::Bytes [bytes = "bytes"],
        2 kind: i32 [int32],
        8 cells: i32 [int32],
    }
    MultiResponse { 1 regions: Vec<RegionOutcome> [message, repeated] }
    RegionOutcome {
        1 actions: Vec<Outcome> [message, repeated],
        2 exception: Option<Exception> [message, optional],
    }
    Outcome {
        1 index: u32 [uint32],
        3 exception: Option<Exception> [message, optional],
    }
}

// MasterService.
messages! {
    TableName {
        1 namespace: String [string, required],
        2 qualifier: String [string, required],
    }
    AboutTable { 1 table: TableName [message, required] }
    TableSchema {
        1 table: TableName [message, required],
        3 families: Vec<Family> [message, repeated],
    }
    Descriptors { 1 tables: Vec<TableSchema> [message, repeated] }
    StateResponse { 1 table: TableState [message, required] }
    TableState { 1 state: i32 [int32] }
    CreateTable {
        1 schema: TableSchema [message, required],
        2 split_keys: Vec<Vec<u8>> [bytes, repeated],
    }
    AddFamily {
        1 table: TableName [message, required],
        2 family: Family [message, required],
    }
    Procedure { 1 id: u64 [uint64, required] }
    ProcedureResult {
        1 state: i32 [int32],
        5 failure: Option<Failure> [message, optional],
    }
    Failure { 2 exception: Exception [message, required] }
}

impl RegionSpecifier {
    pub fn by_name(name: &[u8]) -> Self {
        Self { kind: 1, name: name.to_vec() }
    }
}
