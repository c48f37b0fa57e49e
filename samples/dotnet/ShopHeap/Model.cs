using System.Collections.Generic;

namespace Shop;

internal sealed class Product(string name, Product? related)
{
    public readonly string Name = name;
    public readonly Product? Related = related;
}

internal sealed class Line(Product product, Order order, int quantity)
{
    public readonly Product Product = product;
    public readonly Order Order = order;
    public readonly int Quantity = quantity;
}

internal sealed class Order(Customer customer, int lineCount, string note)
{
    public readonly Customer Customer = customer;
    public readonly Line[] Lines = new Line[lineCount];
    public readonly string Note = note;
}

internal sealed class Customer(string name, Customer? referrer)
{
    public readonly string Name = name;
    public readonly List<Order> Orders = new();
    public readonly Customer? Referrer = referrer;
}
