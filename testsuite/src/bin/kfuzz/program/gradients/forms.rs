//! What a differentiable program turned out to have, so that a run can say what it has covered.

macro_rules! forms {
    ($($name:ident $description:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Form {
            $($name,)*
        }

        impl Form {
            pub const ALL: &[Form] = &[$(Form::$name,)*];

            pub fn description(self) -> &'static str {
                match self {
                    $(Form::$name => $description,)*
                }
            }
        }
    };
}

forms! {
    Transcendentals "transcendental functions",
    DynamicStores "stores at run-time indices",
    Calls "calls",
    PlaceArguments "places as arguments",
    AliasedArguments "one place as two arguments",
    PrivateGlobals "private globals",
    Switches "switches",
    Loops "loops",
    DivergentLoops "trips that differ between invocations",
    LongLoops "loops of 100 trips or more",
    Continuing "statements in `continuing`",
    LoopExits "`break` or `continue`",
    EarlyReturns "early returns",
    SharedArrays "shared arrays between barriers",
    SharedVectors "vectors or structs in workgroup memory",
    Relay "values passed through a buffer",
    TreesAndScans "tree sums or scans",
    SharedAtomics "atomics on workgroup memory",
    Subgroups "subgroup ops",
    DivergentSubgroups "subgroup ops in divergent code",
    Gathers "gathers",
    NearlyOwned "a buffer whose elements may each have one reader",
    AtomicOutputs "outputs that are added atomically",
    ReadBack "outputs that are read back",
    SeveralAxes "workgroups along several axes",
}
