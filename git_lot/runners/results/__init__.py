"""Reading what a run reported, in the formats that several runners share."""
