#pragma version 0.4.3
#pragma evm-version london
"""
@title fairdue
@notice Pays batches once each, and redistributes margins among the members of a round.
@dev No owner, no fee, no upgrade. London is the target because on a chain older than the
     compiler's default a deposit would succeed and its withdrawal would not.
"""

MAX_PAYMENTS: constant(uint256) = 100
MAX_MEMBERS: constant(uint256) = 100
MAX_DURATION: constant(uint256) = 366 * 86400
PAYMENT_GAS: constant(uint256) = 50_000


# Prices and inputs are narrow so that no sum or product in _redistribute can overflow.
struct Round:
    coordinator: address
    margin: uint256
    sample_price: uint80
    hertz_price: uint80
    deadline: uint256
    waiting: uint256  # members not yet attested; at zero the round is redistributed


struct Member:
    listed: bool
    deposit: uint256
    submitted: bool
    samples: uint48
    frequency: uint48
    attested: bool
    transfer: int256
    withdrawn: bool


event BatchPaid:
    payer: indexed(address)
    batch: indexed(bytes32)
    total: uint256


event RoundOpened:
    round: indexed(uint256)
    coordinator: indexed(address)


event ProfileRecorded:
    round: indexed(uint256)
    member: indexed(address)
    samples: uint48
    frequency: uint48
    due: int256
    transfer: int256


paid: public(HashMap[address, HashMap[bytes32, bool]])
unclaimed: public(HashMap[address, uint256])

round_count: public(uint256)
rounds: public(HashMap[uint256, Round])
members: public(HashMap[uint256, HashMap[address, Member]])
rosters: HashMap[uint256, DynArray[address, MAX_MEMBERS]]


@external
@payable
@nonreentrant
def pay(
    batch: bytes32,
    payees: DynArray[address, MAX_PAYMENTS],
    amounts: DynArray[uint256, MAX_PAYMENTS],
):
    """
    @notice Pay a batch, once. A payee that refuses the money can claim it later.
    """
    assert not self.paid[msg.sender][batch], "this batch is already paid"
    assert len(payees) == len(amounts), "each payee needs one amount"
    self.paid[msg.sender][batch] = True
    total: uint256 = 0
    for amount: uint256 in amounts:
        total += amount
    assert total == msg.value, "the value is not the sum of the amounts"
    for i: uint256 in range(len(payees), bound=MAX_PAYMENTS):
        assert payees[i] not in [empty(address), self], "nobody could spend from that address"
        if not raw_call(payees[i], b"", value=amounts[i], gas=PAYMENT_GAS, revert_on_failure=False):
            self.unclaimed[payees[i]] += amounts[i]
    log BatchPaid(payer=msg.sender, batch=batch, total=total)


@external
@nonreentrant
def claim(to: address):
    """
    @notice Collect payments that the caller could not receive when they were sent.
    """
    amount: uint256 = self.unclaimed[msg.sender]
    self.unclaimed[msg.sender] = 0
    self._send(to, amount)


@external
def open_round(
    roster: DynArray[address, MAX_MEMBERS],
    margin: uint256,
    sample_price: uint80,
    hertz_price: uint80,
    deadline: uint256,
):
    """
    @notice Open a round, with the caller as its coordinator. The terms never change.
    """
    assert len(roster) >= 2, "a round needs two members or more"
    assert margin > 0, "the margin must be above zero"
    assert deadline > block.timestamp, "the deadline has passed"
    assert deadline <= block.timestamp + MAX_DURATION, "the deadline is over a year away"
    self.round_count += 1
    round: uint256 = self.round_count
    for member: address in roster:
        assert not self.members[round][member].listed, "a member is listed twice"
        self.members[round][member].listed = True
    self.rosters[round] = roster
    self.rounds[round] = Round(
        coordinator=msg.sender,
        margin=margin,
        sample_price=sample_price,
        hertz_price=hertz_price,
        deadline=deadline,
        waiting=len(roster),
    )
    log RoundOpened(round=round, coordinator=msg.sender)


@external
@payable
def deposit(round: uint256):
    """
    @notice Stake the margin or more. A member can lose no more than they deposit.
    """
    self._check_open(round, msg.sender)
    self.members[round][msg.sender].deposit += msg.value
    assert self.members[round][msg.sender].deposit >= self.rounds[round].margin, "the deposit is below the margin"


@external
def submit(round: uint256, samples: uint48, frequency: uint48):
    """
    @notice Report a contribution. It can be corrected until it is attested.
    """
    self._check_open(round, msg.sender)
    assert self.members[round][msg.sender].deposit > 0, "deposit the margin first"
    assert not self.members[round][msg.sender].attested, "the report is already attested"
    self.members[round][msg.sender].submitted = True
    self.members[round][msg.sender].samples = samples
    self.members[round][msg.sender].frequency = frequency


@external
def attest(round: uint256, member: address, samples: uint48, frequency: uint48):
    """
    @notice Confirm a report. The last confirmation redistributes the margins.
    @dev The figures are repeated so that a member cannot swap the report at the last moment.
    """
    self._check_open(round, member)
    assert msg.sender == self.rounds[round].coordinator, "only the coordinator attests"
    report: Member = self.members[round][member]
    assert report.submitted, "the member has not submitted a report"
    assert not report.attested, "the report is already attested"
    assert report.samples == samples and report.frequency == frequency, "the member reported other figures"
    self.members[round][member].attested = True
    self.rounds[round].waiting -= 1
    if self.rounds[round].waiting == 0:
        self._redistribute(round)


@external
@nonreentrant
def withdraw(round: uint256, to: address):
    """
    @notice Take the deposit plus the transfer, or the deposit alone if the deadline came first.
    """
    assert self.rounds[round].waiting == 0 or block.timestamp >= self.rounds[round].deadline, "the round is still open"
    member: Member = self.members[round][msg.sender]
    assert not member.withdrawn, "there is nothing to withdraw"
    self.members[round][msg.sender].withdrawn = True
    self._send(to, convert(convert(member.deposit, int256) + member.transfer, uint256))


@external
@view
def roster(round: uint256) -> DynArray[address, MAX_MEMBERS]:
    return self.rosters[round]


@internal
@view
def _check_open(round: uint256, member: address):
    assert self.members[round][member].listed, "that address is not a member of this round"
    assert self.rounds[round].waiting > 0, "the round is already redistributed"
    assert block.timestamp < self.rounds[round].deadline, "the deadline has passed"


@internal
def _send(to: address, amount: uint256):
    assert amount > 0, "there is nothing to withdraw"
    assert to != empty(address), "nobody could spend from that address"
    raw_call(to, b"", value=amount)


@internal
def _redistribute(round: uint256):
    # Member i is due the sum over j of (worth i - worth j).
    roster: DynArray[address, MAX_MEMBERS] = self.rosters[round]
    sample_price: int256 = convert(self.rounds[round].sample_price, int256)
    hertz_price: int256 = convert(self.rounds[round].hertz_price, int256)
    dues: DynArray[int256, MAX_MEMBERS] = []
    total_worth: int256 = 0
    for member: address in roster:
        worth: int256 = (
            sample_price * convert(self.members[round][member].samples, int256)
            + hertz_price * convert(self.members[round][member].frequency, int256)
        )
        total_worth += worth
        dues.append(worth * convert(len(roster), int256))

    # Those who owe pay up to their deposit.
    collected: int256 = 0
    claimed: int256 = 0
    for i: uint256 in range(len(roster), bound=MAX_MEMBERS):
        dues[i] -= total_worth
        if dues[i] < 0:
            charge: int256 = min(-dues[i], convert(self.members[round][roster[i]].deposit, int256))
            self.members[round][roster[i]].transfer = -charge
            collected += charge
        else:
            claimed += dues[i]

    # The others share what was collected. Rounding what remains each time leaves no wei over.
    for i: uint256 in range(len(roster), bound=MAX_MEMBERS):
        if dues[i] > 0:
            share: int256 = collected * dues[i] // claimed
            self.members[round][roster[i]].transfer = share
            collected -= share
            claimed -= dues[i]
        member: Member = self.members[round][roster[i]]
        log ProfileRecorded(
            round=round,
            member=roster[i],
            samples=member.samples,
            frequency=member.frequency,
            due=dues[i],
            transfer=member.transfer,
        )
